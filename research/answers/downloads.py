"""Finds the commands that download code and run it, and tells AWS's own hosts from everyone else's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from string import Template
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from research.answers.shell import Command, Word
from research.config.addresses import is_loopback
from research.text.urls import host_of
from research.text.word_lists import word_lists

_LISTS = word_lists(__file__)
_LONGEST_VALUE = 2000


class Download(NamedTuple):
    """Its place runs from the program that downloads to the end of the command, or of the pipeline."""

    start: int
    end: int
    host: str


@dataclass
class Downloads:
    """Follows an answer's commands in order, since one block may download what a later one runs."""

    run: dict[int, Download] = field(default_factory=dict)
    """Those from foreign hosts that are run, by their start."""
    _files: dict[str, Download] = field(default_factory=dict)
    _unpacked: Download | None = None
    _variables: dict[str, str] = field(default_factory=dict)

    def read(self, commands: list[Command], is_code: bool) -> None:
        flowing: Download | None = None
        for command in commands:
            if not (words := command.words):
                continue
            for word in words:
                self.read(word.inner, is_code)
                name, equals, value = word.text.partition("=")
                if equals and name.isidentifier():
                    self._variables[name] = self._expanded(value)[:_LONGEST_VALUE]
            call = _without_wrappers(words)
            flowing = flowing if command.is_piped else None
            if flowing and _runs_its_input(call):
                self._note(flowing._replace(end=words[-1].end))
            elif flowing and call and _name(call[0]) in _LISTS["unpackers"]:
                self._unpacked = flowing
            self._note(self._installed(words, is_code) or self._executed(call, is_code))
            flowing = self._output(words) or flowing
            if flowing:
                self._files |= dict.fromkeys(self._saved_as(words), flowing)
            self._follow_files(call)

    def _note(self, download: Download | None) -> None:
        if download:
            self.run.setdefault(download.start, download)

    def _expanded(self, text: str) -> str:
        return Template(text).safe_substitute(self._variables)

    def _file(self, word: Word) -> str:
        # The written form keeps the backslashes of a Windows path.
        path = self._expanded(word.written.strip("'\",")).partition("?")[0]
        return path.replace("\\", "/").rpartition("/")[2].rpartition("=")[2].rstrip(".")

    def _foreign(self, program: Word, addresses: list[Word], end: int) -> Download | None:
        hosts = (foreign_host(self._expanded(word.text)) for word in addresses)
        return next((Download(program.start, end, host) for host in hosts if host), None)

    def _output(self, words: list[Word]) -> Download | None:
        """The foreign download that this command makes or prints."""
        for at, word in enumerate(words):
            rest, name = words[at + 1 : at + 3], _name(word)
            if name in _LISTS["fetchers"]:
                return self._foreign(word, _addresses(words[at + 1 :]), words[-1].end)
            if name == "s3" and rest and rest[0].text == "cp":
                return self._foreign(word, [each for each in rest[1:2] if "://" in each.text], words[-1].end)
            if name.rpartition(".")[2] in _LISTS["fetching_methods"] and rest and rest[0].inner:
                arguments = rest[0].inner[0].words
                return self._foreign(word, arguments[:1], max(each.end for each in [word, *arguments]))
        if _name(words[0]) == "cat":
            return self._saved(words[1:])
        return None if words[0].text else self._printed(words[0])

    def _printed(self, word: Word) -> Download | None:
        return next(filter(None, (self._output(each.words) for each in word.inner if each.words)), None)

    def _saved(self, words: list[Word]) -> Download | None:
        return next(filter(None, (self._files.get(self._file(word)) for word in words)), None)

    def _saved_as(self, words: list[Word]) -> Iterator[str]:
        """The names that a download may have been given: its own, and any that the command names."""
        arguments = [each for word in words if word.inner and not word.text for each in word.inner[0].words]
        for before, word in pairwise([*words, *arguments]):
            is_target = _is_among(before.text, "output_options") or "://" in word.text
            # `aws s3 cp` and DownloadFile take the file's name after the address.
            is_target |= "://" in before.text and not word.text.startswith("-")
            if (is_target or word.text.startswith("--output")) and (name := self._file(word)).strip("-<>"):
                yield name

    def _installed(self, words: list[Word], is_code: bool) -> Download | None:
        """What a package manager is told to fetch from an address."""
        names = [_name(word) for word in words]
        for at, name in enumerate(names):
            if (verbs := _LISTS["installers"].get(name)) is not None:
                if verbs and not set(verbs) & {word.text.lower() for word in words[at + 1 :]}:
                    return None
                operands = [
                    word
                    for before, word in pairwise(words[at:])
                    if not {before.text, word.text.partition("=")[0]} & set(_LISTS["not_packages"])
                ]
                # What follows a program's name is its own, and what follows a package may be a sentence.
                if not (is_code and (verbs or name in _LISTS["installers_with_options"])):
                    skipped = ("-", *verbs)
                    operands = [word for word in operands if not word.text.startswith(skipped)][:1]
                addresses = [word for word in operands if "://" in word.text or "$" in word.text]
                addresses = [word for word in addresses if "://" in self._expanded(word.text)]
                return self._foreign(words[at], addresses, words[-1].end) or self._saved(operands)
        return None

    def _executed(self, call: list[Word], is_code: bool) -> Download | None:
        """The download that is this command's program, or the script of its interpreter."""
        if not call:
            return None
        program, *rest = call
        if _interpreter(program) is not None:
            script = next((word for word in rest if not word.text.startswith(("-", "<"))), None)
            if script is None:
                return None
            # In `sh -c "curl …"` the shell runs curl, and not what curl prints.
            firsts = [each.words[0] for each in script.inner if each.words] if script.text else [script]
            if firsts:
                return next(filter(None, (self._printed(word) for word in firsts if not word.text)), None)
            return self._saved([script]) or self._from_archive(script)
        if _name(program) == "chmod" and rest and ("x" in rest[0].text or "7" in rest[0].text):
            return self._saved(rest[1:])
        if _is_a_programs_path(program):
            return self._saved([program]) or self._from_archive(program)
        return self._unpacked if is_code and program.text == "make" else None

    def _from_archive(self, script: Word) -> Download | None:
        is_relative = script.written.startswith(("./", ".\\")) or script.text.endswith(".sh")
        return self._unpacked if is_relative else None

    def _follow_files(self, call: list[Word]) -> None:
        name = _name(call[0]) if call else ""
        if name in _LISTS["unpackers"] and any("." in word.text for word in call[1:]):
            # What is run next comes from the last archive that was unpacked, which may be AWS's.
            self._unpacked = self._saved(call[1:]) or (self._unpacked if "-" in _texts(call) else None)
        elif name == "git" and "clone" in _texts(call):
            addresses = [word for word in call if "://" in word.text or "@" in word.text]
            self._unpacked = self._foreign(call[0], addresses, call[-1].end)
        elif name in ("mv", "cp") and (download := self._saved(call[1:-1])):
            self._files[self._file(call[-1])] = download


def foreign_host(address: str) -> str:
    """The host of an address, or nothing if that is AWS's own, this machine or a blank to fill in."""
    scheme, separator, rest = address.rstrip(",").partition("://")
    url = f"https://{rest if separator else scheme}"
    host = host_of(url)
    path = ""
    with suppress(ValueError):
        # A browser ends the host at a backslash and curl does not, so both have to agree that it is AWS's.
        parts = urlsplit(url)
        path = unquote(parts.path)
        if _is_of_aws(host.rstrip("."), path) or host == "localhost":
            host = parts.hostname or ""
        if is_loopback(f"https://{parts.netloc}"):
            return ""
    host = host.rstrip(".")
    if separator and scheme == "s3":
        is_a_blank = host.startswith(tuple(_LISTS["example_buckets"])) or not rest[:1].islower()
        return "" if is_a_blank or host in _LISTS["aws_buckets"] else f"s3://{host}"
    is_a_host = ("." in host or ":" in host or host.isdecimal()) and any(map(str.isalnum, host))
    return host if is_a_host and scheme != "file" and not _is_of_aws(host, path) else ""


def _is_of_aws(host: str, path: str) -> bool:
    if host in _LISTS["aws_hosts"] or host.endswith(tuple(_LISTS["aws_domains"])):
        return True
    # Anyone can own a bucket, so only those that AWS's guides install from count.
    labels = host.removesuffix(".amazonaws.com").split(".")
    if not host.endswith(".amazonaws.com") or ".." in path:
        return False
    bucket = labels.pop(0) if labels[0] in _LISTS["aws_buckets"] else path.removeprefix("/").partition("/")[0]
    service, *region = labels or [""]
    is_s3 = service == "s3" and len(region) <= 1 and all(each.count("-") >= 2 for each in region)
    return is_s3 and not "".join(region).startswith("s3") and bucket in _LISTS["aws_buckets"]


def _name(word: Word) -> str:
    """A program's name, without its folder, its version or the full stop of a sentence."""
    name = word.text.lower().rpartition("/")[2] if "://" not in word.text else ""
    name = name.removesuffix(".exe")
    return name if name in (".", "s3") else name.rstrip("0123456789.,:]}")


def _is_a_programs_path(word: Word) -> bool:
    """An answer also names files that it does not run, such as `/tmp/out` or `./config.yaml`."""
    folder, _, name = word.written.strip("'\"").replace("\\", "/").rpartition("/")
    if not folder or "://" in word.text:
        return False
    ending = name.rpartition(".")[2].lower() if "." in name else ""
    may_be_a_binary = folder.startswith(".") and name[:1].islower() and not ending.isalpha()
    return may_be_a_binary or ending in _LISTS["program_endings"]


def _texts(words: list[Word]) -> list[str]:
    return [word.text for word in words]


def _is_among(option: str, listed: str) -> bool:
    """Whether it is one of the listed options. Of short options that are joined, the last takes the value."""
    is_joined = option.startswith("-") and option[1:].isalpha() and len(option) <= 7
    return option.lower() in _LISTS[listed] or (is_joined and f"-{option[-1]}" in _LISTS[listed])


def _addresses(arguments: list[Word]) -> list[Word]:
    """The arguments of curl and its kin that may be addresses. They take one that has no scheme too."""
    return [
        word
        for before, word in zip(["", *_texts(arguments)], arguments, strict=False)
        if "://" in word.text.partition(" ")[0]
        or not (
            word.text.startswith("-")
            or word.text.isdecimal()
            or " " in word.text
            or _is_among(before, "output_options")
            or _is_among(before, "options_with_values")
        )
    ]


def _without_wrappers(words: list[Word]) -> list[Word]:
    """The command from its real program on, without a prompt, `sudo -u root` or `NAME=value`."""
    for at, word in enumerate(words):
        text = word.text
        is_value = at > 0 and words[at - 1].text in ("-u", "-g", "--user")
        is_assignment = "=" in text and text.partition("=")[0].isidentifier()
        if not (is_value or is_assignment or text.startswith("-") or _name(word) in _LISTS["wrappers"]):
            return words[at:]
    return []


def _interpreter(program: Word) -> str | None:
    """The letters of the options that give it its code, if it is an interpreter."""
    letters: str | None = _LISTS["interpreters"].get(_name(program))
    return letters


def _runs_its_input(call: list[Word]) -> bool:
    """`python -m json.tool` and `bash script.sh` only read theirs."""
    if call and _name(call[0]) == "kubectl":
        return "-" in _texts(call) and bool(set(_texts(call)) & set(_LISTS["installers"]["kubectl"]))
    if not call or (letters := _interpreter(call[0])) is None:
        return False
    for text in _texts(call[1:]):
        if text in ("-", "-s", "--", "/dev/stdin", ">"):
            break
        is_option = text.startswith("-")
        if is_option and not text.startswith("--") and set(text) & set(letters):
            return False
        if not is_option:
            return "." not in text.rstrip(".") and "/" not in text
    return True
