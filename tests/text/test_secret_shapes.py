"""Secrets that nobody told us of are known by their shape, and what only resembles one stays readable."""

import json
import random
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from research.run.controls import Edit
from research.run.events import Handoff, Printed, Text
from research.run.redaction import Redactor, redacted_run
from research.text import gitleaks, secrets
from research.text.display import one_line
from research.text.markdown import escaped
from research.text.personal import masked
from tests.support.keys import KEYS, keys

TOKEN = "q7Zp2LmX9vKc4TnB8wRd"
PLACES = [
    "{}",
    "It is {}, I think.",
    "({})",
    "`{}`",
    "**{}**",
    "キーは{}です",
    "\x1b[31m{}\x1b[0m",
    "first\n{}\nlast",
    "KEY={}\n",
    "<td>{}</td>",
]
IN_CONTEXT = [
    ("DB_PASSWORD={}\nPORT=5432", "Tr0ub4dor&3xKq9z"),
    ('{{"password": "{}", "user": "app"}}', "Tr0ub 4dorxx"),
    ('DB_PASSWORD="{}"', "correct horse battery staple"),
    ("- name: DB_PASSWORD\n  value: {}\n", "Tr0ub4dor3xKq"),
    ("[('x-api-key', '{}')]", TOKEN),
    ("Sign with {} from now on.", "whsec_" + TOKEN),
    ("postgres://app:{}@db", "PASSWORD"),
    ("redis://:{}@cache:6379/0", "tiny"),
    ("Use mongodb+srv://app:{}@cluster.example/shop now", "p@ss:w0rd!"),
    ("mssql+pyodbc://ann%40shop:{}@db", "pässwörd"),
    ("app:{}@tcp(db:3306)/shop", "Tr0ub4dor"),
    ("Server=db;User Id=app;Password={};", "sunshine"),
    ("Server=db;Uid=app;Pwd={};", "Tr0ub4dor"),
    ("host=db password={} dbname=shop", "Tr0ub4dor"),
    ("jdbc:mysql://db/shop?user=app&password={}&ssl=true", "Tr0ub4dor"),
    ("DB_PASSWORD={}\nDB_HOST=db", "correct-horse"),
    ("DB_PASSWORD={}\nDB_HOST=db", "(k9|Qz<2,w]x~7"),
    ("DB_PASSWORD={}\nDB_HOST=db", "my_secret_password"),
    ("Password={};Server=db", "SuperSecretPassword"),
    ('{{"password":"{}"}}', "[k9|Qz<2,w&x;7"),
    ("postgres://app:{}@db", "<k9|Qz(2,w&x;7"),
    ("PGPASSWORD='{}' psql", "Tr0ub4dor&3"),
    ("mysql --password {} shop", "Tr0ub4dor"),
    ("  password: {}\n", "Tr0ub4dor"),
    ("The password is {}.", "Tr0ub4dor"),
    ('{{"username": "app", "password": "{}"}}', "Tr0ub4dor"),
    ('{{"name": "DB_PASSWORD", "value": "{}"}}', "Tr0ub4dor"),
    ("aws_secret_access_key     = {}\n", TOKEN),
    ("aws_session_token={}\n", TOKEN + "/+=="),
    ("{{'SessionToken': '{}'}}", TOKEN),
    ("<SecretAccessKey>{}</SecretAccessKey>", TOKEN),
    ("export HOOK_TOKEN={}", TOKEN),
    ("**Secret key:** `{}`", TOKEN),
    ("Authorization: Bearer {}", TOKEN),
    ("curl -H 'x-api-key: {}' https://api.example", "0b6f1c52-7d3e-4a89-b1c4-5e2f8a9d7c30"),
    ("curl -s \\\n  -u ann:{} https://api.example", "Tr0ub4dor"),
    ("https://b.example/k?X-Amz-Security-Token={}&X-Amz-Expires=60", TOKEN + "%2F%2B"),
    ("https://b.example/k?X-Amz-Signature={}", "5d41402abc4b2a76b9719d911017c592" * 2),
    ("https://b.example/k?X-Amz-Credential={}%2F20260101%2Fus-east-1", KEYS["aws temporary id"]),
    ("https://b.example/?next=%3Fkey%3D{}", KEYS["aws id"]),
    ("Credential={}/20260101/us-east-1/s3/aws4_request", KEYS["aws temporary id"]),
    ("DATADOG_KEY={}", "5d41402abc4b2a76b9719d911017c5925d41402a"),
    ("Our API key: {} (test)", TOKEN),
    ("Cookie: theme=dark; sid={}; lang=en-US\r\nHost: shop", "abc123"),
    ("Set-Cookie: id={}; Expires=Wed, 21 Oct 2026 07:28:00 GMT; Path=/v2/a1b2c3d4e5f6g7h8; Secure", TOKEN),
    ("set-cookie: a=1; expires=Wed, 21-Oct-26 07:28:00 GMT, JSESSIONID={}; HttpOnly", "ABCDEFGH"),
    ('{{"Cookie":"_shop={}","url":"/a?id=0b6f1c527d3e4a89b1c4"}}', TOKEN + "=="),
    ('{{"cookies": [{{"name": "sid", "value": "{}", "domain": "a1b2c3d4e5f6.example"}}]}}', "abc123"),
    ("curl -H 'Cookie: session={}' https://shop.example", "s%3Aabc.def"),
    ("Charge {} please.", "4111 1111 1111 1111"),
    ("Use {} 123, or call.", "5555-5555-5555-4444"),
    ("It is {}.", "3782 822463 10005"),
    ("My card number is {}.", "4242424242424242"),
    ('{{"card": {{\n  "number": "{}"}}}}', "2223003122003222"),
    ("カード番号は{}です", "3566002020360505"),
    ("ann,{}, 12/28", "6011111111111117"),
    ('{{"user": "app", "password": "{}"}}', "sunshine"),
    ("{{'newPassword': '{}'}}", "monkey"),
    ('{{"password": "{}"}}', "correct horse battery staple"),
    ("db:\n  password: {}\n  port: 5432", "sunshine"),
    ("<password>{}</password>", "sunshine"),
    ("aws rds create-db-instance --master-user-password {} --engine mysql", "sunshine"),
    ("Hello, my password is {} and I cannot log in.", "sunshine"),
    ("Our wifi password is {}.", "sunshine"),
    ("CREATE USER 'app'@'%' IDENTIFIED BY '{}';", "it''s a long one"),
    ("alter user app identified with caching_sha2_password by '{}';", "sunshine"),
    ("CREATE USER app\n  IDENTIFIED BY {} ACCOUNT UNLOCK", "tiger"),
    ("create role app with login password '{}' valid until 'infinity'", "sunshine"),
    ("SET PASSWORD FOR 'app'@'%' = '{}'", "sunshine"),
    ("CREATE LOGIN app WITH PASSWORD = N'{}'", "sun shine"),
    ("/usr/bin/mysql -h db -P 3306 -u root -p{} shop", "sunshine"),
    ("mysqldump -e \"use a; go\" \\\n  -p'{}' shop", "a; b|c d"),
    ("sshpass -p {} ssh -p 2222 ann@host", "sunshine"),
    ("docker login -u ann -p {} && docker run -p 8080 app", "sunshine"),
    ('["redis-cli", "-p", "6379", "-a", "{}"]', "sunshine"),
    ('{{"password": {}, "port": 5432}}', "50817263"),
    ("{{'password': {{'S': '{}'}}, 'id': {{'N': '1234567'}}}}", "sun shine9"),
    ('{{"Name": "/shop/hook", "Type": "SecureString", "Value": "{}"}}', "https://a.example/b c"),
    ('[{{"Value": "{}", "Key": "db-password"}}, {{"Value": "sunny", "Key": "team"}}]', "dragon"),
    ("{{'OutputKey': 'ApiKey', 'Description': 'For the app', 'OutputValue': '{}'}}", TOKEN),
    ("ParameterKey=DBPassword,ParameterValue={} ParameterKey=Size,ParameterValue=large", "dragon"),
    ("aws ssm put-parameter --name /shop/hook \\\n  --value '{}' --type SecureString", "any text"),
    ("az keyvault secret set --name db-password --value {} --vault-name shop", "dragon"),
    ("| User | Password |\n|---|---|\n| ann | {} |\n\n", "Dragon-7"),
    ('[{{"name": "sid", "value": "{}", "path": "/", "httpOnly": true}}]', "abc123"),
    (
        "INSERT INTO users (id, password, city)\nVALUES (1, NULL, 'Oslo'), (now(), md5('{}'), 'Rome');",
        "a, b)c",
    ),
    ("UPDATE users SET password = crypt('{}', gen_salt('bf'));", "sunshine"),
    ("| User | **Password** |\n|---|---|\n| ann | n/a |\n| bob | `{}` |\n\nThat is all.", "dragon"),
    (" id | password | city\n----+----------+-----\n  1 | {} | Oslo\n(1 row)\n", "dragon"),
    ('full name,password,city\r\n"Lee, Ann",{},Oslo\r\n\r\n', "dragon"),
    ("card_number\tnote\n\t" + "long " * 20 + "\n{}\tnone\n\n", "5105105105105100"),
    ("curl -u ann -b 'theme=dark; sid={}' https://shop.example", "abc123"),
    ('{{"cvv": "{}", "exp_year": 2031}}', "042"),
    ('{{"user": "ann", "pass": "{}"}}', "Tr0ub4dor"),
    ("user: ann\n  pass: {}\n", "Tr0ub4dor"),
    ("The password for the staging database is {}.", "Tr0ub4dor"),
]
READABLE = [
    "commit 2fd4e1c67a2d28fced849ee1bb76e7391b93eb12, found with Sourcegraph",
    "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    "acca4e1c67a2d28fced849ee1bb76e73 and 4b1d1c52-7d3e-4a89-b1c4-5e2f8a9d7c30",
    "HEROKU_APP_ID=0b6f1c52-7d3e-4a89-b1c4-5e2f8a9d7c30",
    '{"KeyId": "0b6f1c52-7d3e-4a89-b1c4-5e2f8a9d7c30", "Key": "logs/2026/01/a1b2c3d4e5f6.gz"}',
    f'{{"NextToken": "{TOKEN}", "ClientToken": "{TOKEN}", "idempotency_key": "{TOKEN}"}}',
    f'{{"signature": "{TOKEN}"}}',
    '{"secret": "arn:aws:secretsmanager:us-east-1:123456789012:secret:prod/db-a1B2c3"}',
    "arn:aws:secretsmanager:us-east-1:123456789012:secret:rds-db-7f3a9c21-Xk29aQ",
    f"tooluse_{TOKEN}Aa toolu_01{TOKEN}Bb call_{TOKEN}Cc12 AROAJ2UCCR6DPCWQ4ZT5A",
    "AKIAIOSFODNN7EXAMPLE aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
    "asia-southeast1-docker.pkg.dev ASIA_PACIFIC_REGION_2026 task-0123456789abcdef0123 sk-learn-pipeline-v2",
    "DescribeReservedInstancesListingsRequest src/main/java/com/shop/OrderServiceImpl2",
    "connect(password=password, api_key=os.environ['API_KEY'], secret=load_secret_v2(), token=self.token2)",
    "password: str | None = None\nThe password is required. Password: must have 8 characters.",
    '{"Password": "string", "api_key": "YOUR_API_KEY_123456", "token": "<token>"} PASSWORD=${DB_PASSWORD}',
    "postgres://app:${PASSWORD}@db f'db://{user}:{password}@host' http://localhost:8080/@ann ssh://git@host",
    "The file begins with -----BEGIN PRIVATE KEY----- and ends with -----END PRIVATE KEY-----.",
    'os.environ["MEM0_API_KEY"] = "MEM0_API_KEY"',
    "docker run -u 1000:1000 app; PWD=/home/ann/shop2; max_token=4096; 12 tests pass: 100%",
    "Set-Cookie: sid=; Max-Age=0; Path=/\nCookie: theme=dark; tz=Europe%2FLondon; session=<value>",
    "A cookie: a small file. Cookies, sessions and tokens differ.",
    "Order 4242424242424242 of account 411111111117 at 1768383015204, 1768383015204008, 1768383015204000007",
    "card id 4242424242424242, card 0.4242424242424242, card ab4242424242424242, card 4242 4242 4242 4241",
    "41111111-1111-1111-4111-111111111111 and 1024 2048 4111 1111 1111 1111 8192 9000",
    '{"password": "string", "Password": {"type": "string"}, "require_password": "always", "pass": "shadow"}',
    '{"password": "Password", "old_password": "is too short", "db_password": "DB_PASSWORD"}',
    "My password is not working, my password is expired, and the password is sunny. Use --password to log in",
    "A queue is identified by its name, or identified by 'QueueUrl' in a call. IDENTIFIED BY 'password';",
    "print('Wrong password ', name, '!'); ALTER ROLE app PASSWORD NULL; IDENTIFIED BY RANDOM PASSWORD",
    "mysql -u root -p shop; mkdir -p data; docker run --name mongo -p 27017:27017 mongo",
    "find /var/lib/mysql -user mysql -print | sshpass -e ssh -p 2222 host; mysql -p$PW",
    "MYSQL_ALLOW_EMPTY_PASSWORD=yes mysql --password --port=3306",
    "Run docker login with the -p option, or `redis-cli` and then ls -a here.",
    "The first password is db2-admin's key, and the CVV is 3 digits long.",
    "| Name | Meaning |\n|---|---|\n| Password | Mandatory2 |\n| Port | Optional |\n\n",
    "| Engine | Password |\n|---|---|\n| MySQL | Yes |\n| Db2 | Must have 8 characters |\n\n",
    "| Engine | Master password |\n|---|---|\n| Aurora | Supported |\n| Db2 | Self-managed |\n\n",
    'aws ssm put-parameter --name db --type SecureString --value "my-secret-value" --key-id alias/shop1',
    'fmt.Sprintf("%s:%s@tcp(%s)/%s", user, token, host, db) or "postgres://%(user)s:%(pw)s@db" % names',
    "| Store | Password |\n|---|---|\n| A | 12+ chars |\n| B | Argon2id |\n\nBoarding pass: LH4412",
    "aws ssm put-parameter --name /shop/size --type String --value large1",
    '[{"Key": "Name", "Value": "web-01a"}, {"Name": "password", "Type": "SecureString", "Value": "string"}]',
    "INSERT INTO users (name, password) VALUES (%s, %s), ($1, $2), ('ann', :password);",
]


def streamed(text, size):
    shown = held = ""
    redactor = Redactor({})
    for start in range(0, len(text), size):
        ready, held = secrets.split_unfinished(held + text[start : start + size])
        shown += redactor(Text("writer", ready)).text
    return shown + redactor(Text("writer", held)).text


@pytest.mark.parametrize("kind", KEYS)
def test_a_key_is_redacted_wherever_it_stands(kind):
    for seed, place in enumerate(PLACES):
        text, hidden = place.format(keys(seed)[kind]), place.format("[redacted]")

        assert streamed(text, 1 + seed) == hidden
        secrets._known = ()  # Or the key would be found because it was remembered.
        assert secrets.redact(text) == secrets.redact(hidden) == hidden
        secrets._known = ()
        assert secrets.redact(json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False)) == (
            json.dumps(json.dumps(hidden, ensure_ascii=False), ensure_ascii=False)
        )
        secrets._known = ()
        assert secrets.may_be_in_json(json.dumps([text]))
    secrets._known = ()
    assert masked(f"Why is {KEYS[kind]} refused?") == "Why is [key] refused?"


@pytest.mark.parametrize("written", [str, json.dumps, lambda text: json.dumps(json.dumps(text))])
@pytest.mark.parametrize(("place", "secret"), IN_CONTEXT)
def test_a_name_or_an_address_gives_a_secret_away(place, secret, written):
    if written is not str and not ((place + secret).isascii() and "\\" not in place):
        written = repr
    hidden = written(place.format("[redacted]"))

    assert streamed(written(place.format(secret)), 1) == hidden
    assert secrets.redact(hidden) == hidden


@pytest.mark.parametrize(
    ("data", "secret"),
    [
        ({"user": "sunshine", "password": "@"}, "dragon"),
        ({"Name": "DB_PASSWORD", "Value": "@"}, 'abc"d2'),
        ({"headers": {"Set-Cookie": ["theme=dark", "sid=@; Path=/"]}}, "abc123"),
        ({"cookies": {"theme": "dark", "session": "@"}}, "abc123"),
        ({"cookies": [{"name": "sid", "value": "@", "path": "/"}]}, "abc123"),
        ({"card": {"number": "@"}, "order": "5555555555554444"}, "4242424242424242"),
        ({"command": ["docker", "login", "-u", "ann", "-p", "@"]}, "dragon"),
        ({"Value": "@", "Name": "/shop/hook", "Type": "SecureString"}, "any text at all"),
        ({"ParameterKey": "DBPassword", "ParameterValue": "@"}, "dragon"),
        ({"Item": {"password": {"S": "@"}, "user": {"S": "sunshine"}}}, "dragon"),
        ({"all": [{"name": "sid", "value": "@", "httpOnly": False}]}, "abc123"),
    ],
)
def test_a_field_gives_its_secret_away_and_an_edit_gets_it_back(data, secret):
    given, hidden = (
        json.loads(json.dumps(data).replace("@", json.dumps(each)[1:-1])) for each in (secret, "[redacted]")
    )
    edit = Edit("b", "Go.", hidden | {"more": 1})

    assert secrets.may_be_in_json(json.dumps(given))
    secrets._known = ()
    assert secrets.redact_data(given) == hidden
    assert edit.applied_to(Handoff("a", "b", "Go.", given)).context == given | {"more": 1}


def test_a_table_too_long_to_hold_back_is_hidden_whole_and_has_the_file_redacted_again():
    table = "user,password\n" + "ann,dragon\n" * 1000
    before = secrets.known_so_far()
    shown = streamed(table, 500)

    assert secrets.known_so_far() is not before
    assert secrets.redact(shown) == secrets.redact(table) == table.replace("dragon", "[redacted]")


@pytest.mark.parametrize("size", [13, 500])
@pytest.mark.parametrize(
    ("head", "row", "rows"),
    [
        ("user,password\n", "ann,{}\n", 900),
        ("| User | Password |\n|---|---|\n", "| " + "ann " * 30 + "| {} |\n", 80),
        ("INSERT INTO users (name, password) VALUES\n", "('" + "ann" * 40 + "', '{}'),\n", 80),
        ("Here it is:\nuser, password, city, age, team\n", "ann, {}, Oslo, 31, red\n", 3),
    ],
)
def test_rows_that_are_streamed_apart_from_their_headings_are_never_shown(head, row, rows, size):
    given, hidden = (
        f"{head}{row.format(each) * rows}\nOne more thing, dragon, is a word."
        for each in ("dragon", "[redacted]")
    )

    assert streamed(given, size) == hidden


def test_the_rows_of_a_table_that_is_printed_line_by_line_are_never_shown():
    given, hidden = (
        [" id | password", "----+-----", f"  1 | {each}", f"  2 | {each}", "Done."]
        for each in ("dragon", "[redacted]")
    )
    redactor = Redactor({})

    assert [redactor(Printed(line)).text for line in given] == hidden


def test_the_rows_of_a_table_that_was_printed_line_by_line_are_redacted_in_the_file():
    given, hidden = (
        [Printed(line) for line in ("password,user", f"{each},ann", f"{each},bob", "Done.")]
        for each in ("dragon", "[redacted]")
    )

    assert [event.text for event in redacted_run(given)] == [event.text for event in hidden]


def test_a_cards_number_may_come_late_in_its_object():
    card = {
        "brand": "unknown",
        "country": "NO",
        "exp_month": 4,
        "exp_year": 2031,
        "number": "4242424242424242",
    }

    assert "4242" not in streamed(json.dumps({"card": card}, indent=4), 3)


def test_a_card_that_was_seen_is_hidden_alone_and_as_a_number():
    assert secrets.redact_data({"card_number": 4242424242424242}) == {"card_number": "[redacted]"}
    assert secrets.redact("4111 1111 1111 1111 or 4111111111111111") == "[redacted] or [redacted]"


@pytest.mark.parametrize("card", ["カード番号は{}です", "Card: {}"])
@pytest.mark.parametrize("number", ["４１１１" + "１" * 12, "４１１１" + "－１１１１" * 3])
def test_a_card_may_be_typed_in_full_width(card, number):
    assert streamed(card.format(number), 1) == card.format("[redacted]")


@pytest.mark.parametrize(
    "command",
    [
        "env A=1 sshpass -p @ python app.py",
        "python app.py --password @ -v",
        "python app.py --db-password=@",
        "mysql -uroot -p@",
        "pytest -p no:cacheprovider -k password tests/",
    ],
)
def test_a_password_among_the_words_of_a_command(command):
    given, hidden = (tuple(command.replace("@", each).split()) for each in ("sunny", "[redacted]"))
    assert secrets.redact_command(given) == hidden


@pytest.mark.parametrize("text", READABLE)
def test_ids_hashes_examples_and_code_stay_readable(text):
    assert secrets.redact(text) == streamed(text, 3) == text


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
def test_encrypted_reasoning_stays_whole(encode):
    blob = encode(random.Random(1).randbytes(300_000)).decode()
    unlucky = f"{blob[:5000]}-{KEYS['github']}-{KEYS['bedrock']}{blob[5000:]}"
    sealed = {"redactedContent": f"[30 bytes, base64 {KEYS['aws secret']}]", "signature": unlucky}

    assert secrets.redact_data(sealed) == sealed


@pytest.mark.parametrize(
    "kind", ["anthropic", "github", "bedrock", "aws id", "aws session", "ssh key", "jwt"]
)
def test_a_key_that_was_cut_short_is_redacted(kind):
    key = KEYS[kind]

    assert secrets.redact(one_line(key, len(key) * 2 // 3)) == "[redacted]…"


def test_a_private_key_in_a_log_or_a_listing_is_redacted_and_what_follows_is_not():
    lines = [f"2026-01-14 09:30:12 INFO {n}\t{line}" for n, line in enumerate(KEYS["ssh key"].splitlines())]

    assert streamed("\n".join([*lines, "Done."]), 7) == "2026-01-14 09:30:12 INFO 0\t[redacted]\nDone."


def test_a_secret_that_its_place_gave_away_is_hidden_when_repeated_alone_but_a_word_is_not():
    secrets.redact("postgres://app:s3cr3t%40pass@db and Password=sunshine;")
    secrets.redact_data({"Credentials": [{"SessionToken": TOKEN}], "password": "required"})

    assert (
        streamed(f"s3cr3t@pass {quote(TOKEN)} sunshine required", 2)
        == "[redacted] [redacted] sunshine required"
    )


def test_a_key_that_was_seen_is_hidden_when_escaped_for_markdown_or_shortened():
    key = KEYS["google"][:20] + "-_" + KEYS["google"][22:]
    secrets.redact(key)

    assert secrets.redact(f"{escaped(key)} {one_line(key, 20)}") == "[redacted] [redacted]…"


def test_each_of_many_remembered_secrets_is_found_and_few_sets_hold_them():
    passwords = [f"pw{number}x{number * 7919}" for number in range(100, 1100)]
    for password in passwords:
        secrets.redact(f"db://app:{password}@db")

    assert secrets.redact(" ".join(passwords)) == " ".join(["[redacted]"] * 1000)
    assert len(secrets._known) <= 5


PARTS = [
    *KEYS.values(),
    *(place.format(secret) for place, secret in IN_CONTEXT),
    *READABLE,
    "the key",
    "Yes.",
]


@given(st.lists(st.sampled_from(PARTS), max_size=4), st.sampled_from([" ", "\n", "。"]), st.integers(3, 200))
def test_a_stream_is_redacted_as_the_whole_text_is(parts, between, size):
    secrets._known = ()
    shown = streamed(between.join(parts), size)

    assert all(key[-12:] not in shown for key in KEYS.values() if "\n" not in key)
    secrets._known = ()
    whole = secrets.redact(between.join(parts))
    # The whole text may give a secret away after its first use, when a stream has already let that out.
    assert secrets.redact(shown) == whole


@given(st.lists(st.sampled_from(PARTS), max_size=3).map("\n".join), st.text(max_size=5))
def test_an_edit_gets_back_every_secret_that_a_shape_hid(text, added):
    assert secrets.restore(f"{secrets.redact(text)} {added}", text) == f"{text} {added}"


def test_an_edit_that_drops_or_moves_secrets_gets_the_right_ones():
    github, stripe, key = KEYS["github"], KEYS["stripe"], KEYS["private key"]
    original = f"Push with {github} and pay by {stripe}"

    assert secrets.restore("Only pay by [redacted]", original) == f"Only pay by {stripe}"
    assert secrets.restore("by [redacted], with [redacted]", original) == f"by {stripe}, with {github}"
    assert secrets.restore("[redacted]", {"keys": [key]}) == key


def test_a_stream_holds_back_little():
    assert secrets.split_unfinished("A key point. It is done.") == ("A key point. It is done.", "")
    assert secrets.split_unfinished("これは鍵です") == ("これは鍵です", "")
    assert len(secrets.split_unfinished("key " * 9000)[1]) < 200
    assert len(secrets.split_unfinished('{"a":1},' * 9000)[1]) < 5000
    assert secrets.split_unfinished("x" * 9000)[1] == ""
    assert len(secrets.split_unfinished("mysql -a sunshine redis-cli -psunshine " * 200)[1]) < 1000


def test_every_rule_of_gitleaks_compiles_and_is_still_written_as_we_adapt_it():
    rules = {rule for rules in gitleaks.rules_by_keyword().values() for rule in rules}
    regexes = [rule._entry["regex"] for rule in rules]

    assert len(rules) > 200 and not [found for rule in rules for found in rule.find(b"Nothing is here.")]
    for idiom in (gitleaks._END_IN_CODE, gitleaks._ASSIGNMENT, gitleaks._START_OF_NAME):
        assert sum(idiom in regex for regex in regexes) > 50
