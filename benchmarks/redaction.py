"""Measures redaction: its speed on real and hostile text, and what it hides in text that holds no secret.

python -m benchmarks.redaction [--show] [FILE_OR_FOLDER ...]

The real text is botocore's API documentation and examples, and whatever else is named. `--show` prints each
value that was hidden, so that false alarms can be counted.
"""

import gzip
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.targets import MISSED, report
from research.text import gitleaks, secrets
from tests.support.keys import KEYS

SIZE = 100_000
HOSTILE = {
    "names": "password=password: secret key token=",
    "long values": "token=" + "a1" * 40 + "=",
    "addresses": "://a:b:c",
    "key starts": "sk-AKIAghp_eyJ ",
    "one word of key starts": "-eyJsk-ant-api03",
    "block headers": "-----BEGIN PRIVATE KEY-----\n",
    "an endless block": "-----BEGIN PRIVATE KEY-----\n" + "Q1w2E3r4T5y6U7i8\n" * SIZE,
    "curl": "curl -u -u ",
    "commands": "mysql -a sunshine redis-cli -psunshine ",
    "programs": "mysql -x ",
    "statements": "identified by password for '",
    "cookies": "Cookie: sid=abc123; ",
    "lists of cookies": "cookies: [{",
    "records": '{"Name": "password", "Value": "abc123"}, ',
    "open records": '{"name": "value": "{type=',
    "headings": "name,password\n",
    "an endless table": "| name | password |\n|---|---|\n" + "| ann | sunshine |\n" * SIZE,
    "an endless statement": "INSERT INTO users (name, password) VALUES " + "('ann', 'sunshine'), " * SIZE,
    "digits": "card 4111 1111 1111 ",
    "escapes": "\\" * 9 + "n%20…",
    "keys": " ".join(KEYS.values()),
    "every keyword": " = ".join(gitleaks.rules_by_keyword()),
}
FIRST_USE = """
import time
from research.text import words
began = time.process_time()
from research.text import secrets
loaded = time.process_time()
secrets.redact("How do I rotate an access key?")
used = time.process_time()
print(f"{(loaded - began) * 1000:.0f} ms to import, {(used - loaded) * 1000:.0f} ms at first use")
"""


def seconds(work, *args, tries=3):
    """Of CPU, the least of the tries."""
    times = []
    for _ in range(tries):
        began = time.process_time()
        work(*args)
        times.append(time.process_time() - began)
    return min(times)


def stream(text, size):
    held = lead = ""
    for start in range(0, len(text), size):
        ready, held = secrets.split_unfinished(held + text[start : start + size])
        if ready:
            ready, lead = secrets.redact_rows(lead, ready)
            secrets.redact(ready)


def texts_in(place):
    for path in [place] if place.is_file() else sorted(filter(Path.is_file, place.rglob("*"))):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if b"\0" not in data:
            yield data.decode(errors="replace")


def real_text(place, show):
    size, spent, hidden = 0, 0.0, {}
    for text in texts_in(place):
        secrets._known = ()  # Each file is judged alone.
        began = time.process_time()
        spans = secrets.spans(text)
        size, spent = size + len(text), spent + time.process_time() - began
        hidden |= {text[start:end]: text[max(0, start - 40) : start] for start, end in spans}
    report(
        str(place), f"{len(hidden)} values hidden in {size / 1e6:.1f} MB, at {size / 1e6 / spent:.0f} MB/s"
    )
    for value, before in hidden.items() if show else ():
        print(f"     {before!r} → {value[:70]!r}")


def hostile_text():
    for name, unit in HOSTILE.items():
        secrets._known = ()
        short, long = ((unit * (size // len(unit) + 1))[:size] for size in (2 * SIZE, 8 * SIZE))
        for way, work in (("whole", secrets.redact), ("streamed", lambda text: stream(text, 4096))):
            # Even CPU time varies by half on a busy machine. Taking turns gives both sizes the same load.
            rounds = [(seconds(work, short, tries=1), seconds(work, long, tries=1)) for _ in range(3)]
            first, second = map(min, zip(*rounds, strict=True))
            figure = f"{second / len(long) * 1e6:.2f} s a MB, {second / first:.1f}× the time for 4× the text"
            report(f"{name}, {way}", figure, second / first < 7)


def many_secrets():
    prose = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
    secrets._known, seen, first = (), 0, 0.0
    for count in (10, 1000, 30_000):
        began = time.process_time()
        for number in range(seen, count):
            secrets.redact(f"postgres://app:{number * 2654435761 % 16**10:010x}z9@db")
        learning, seen = (time.process_time() - began) / (count - seen), count
        whole, chunk = seconds(secrets.redact, prose * 20), seconds(stream, prose, 12) / (len(prose) / 12)
        first = first or whole
        figure = f"{len(prose) * 20 / 1e6 / whole:.0f} MB/s, {chunk * 1e6:.0f} µs a streamed chunk"
        report(
            f"after {count:,} secrets", f"{figure}, {learning * 1e6:.0f} µs to learn one", whole < 3 * first
        )


def main():
    places = [Path(each) for each in sys.argv[1:] if each != "--show"]
    started = subprocess.run([sys.executable, "-c", FIRST_USE], capture_output=True, text=True, check=True)
    report("start", started.stdout.strip())
    for place in [Path(find_spec("botocore").origin).with_name("data"), *places]:
        real_text(place, "--show" in sys.argv)
    hostile_text()
    many_secrets()
    sys.exit(bool(MISSED))


if __name__ == "__main__":
    main()
