"""Finds secrets by how they look, and by the name, address, command or statement in which they stand.

Vendors' keys come from `gitleaks`. The patterns here are for what its rules lack: secrets with no mark of
their own, and keys that are cut short. Each is tried only where one of its words stands and has a bounded
reach, which keeps the time linear.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from string import ascii_letters, digits
from typing import NamedTuple
from urllib.parse import unquote

from ahocorasick_rs import BytesAhoCorasick

from research.text import card_numbers, gitleaks, secret_fields
from research.text.secret_fields import QUOTE, Group, Named
from research.text.word_lists import any_of, word_lists
from research.text.words import looks_random, name_words

_SHORTEST = 8
_SHORTEST_CHOSEN = 3
_SHORTEST_BLOB = 200
_LONGEST_COMMAND = 400
_LONGEST_REMEMBERED = 200
_LONGEST_WORD = 8192
_LONGEST_KEY_BLOCK = 65_536
_KEY_BLOCK_GAP = 200
"""Room for a block's headers, or for what a log puts before each of its lines."""


class Found(NamedTuple):
    start: int
    end: int
    context: int
    """Where the name or address begins that shows it to be a secret. It is `start` if none is needed."""


_Finder = Callable[[str, bytes, str, list[int]], Iterator[Found]]
"""It is given the text, the same from `_as_ascii`, its keyword, and the places where that stands."""

# Japanese has no spaces, so its characters end a word. Accented, Greek and Cyrillic letters do not.
_LETTERS = "\u00c0-\u052f"
_WORD = re.compile(f"[!-~\x1b{_LETTERS}]*")
# What stands for a space or a quote in JSON, an address or a terminal, and would join a key to a word.
_CODED_SPACE = re.compile(
    rb"(?:\x1b|\\u001b|\\x1b)\[[\d;]{0,20}m|\\[nrt]|\\u[\da-fA-F]{4}|%(?:2[027C]|3[AD]|0A)"
)
_BASE64_AS_X = bytes(ord("x" if chr(byte) in f"{ascii_letters}{digits}+/" else " ") for byte in range(256))
_WIDE_DIGITS = "０１２３４５６７８９"
_NARROWED = str.maketrans(f"{_WIDE_DIGITS}－−\u3000", f"{digits}-- ")
_BLOB_CHARACTERS = f"{ascii_letters}{digits}_+/-".encode()
_END_OF_SENTENCE = re.compile(r"(?:[A-Z]?[a-z]*|\d{1,6})[.!?]+")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]*[.:]?")
_SIGNS_OF_GROUP = frozenset(":=|,;(\t\n\\")
_SIGNS_AS_SPACES = str.maketrans("_+/=-", "     ")

_LISTS = word_lists(__file__)
_NAME_ENDS = (*_LISTS["name_ends"], *_LISTS["card_codes"])
_CARD_CODES = tuple(_LISTS["card_codes"])
_HEADING_ENDS = frozenset([*_NAME_ENDS, *_LISTS["card_headings"]])
_PASSWORD_NAMES = ("password", "passwd", "passphrase", "pwd")
_SECURE_STRING = "SecureString"
"""The type of a secret in AWS's Parameter Store."""
_NOT_PASSWORDS = frozenset([*_LISTS["not_passwords"], *_LISTS["small_words"]])
_COMMANDS = {
    program.replace(" ", gap): command
    for command in _LISTS["commands"]
    for program in command["programs"]
    for gap in (" ", '", "', '","', "', '")  # A command may be written as a list.
}
_PROGRAMS = [program.split() for command in _LISTS["commands"] for program in command["programs"]]
# A stream that pauses after one of these may go on with the rest of a name, or with a subcommand.
_FIRST_WORDS = {*_LISTS["first_words"], *(first for first, *rest in _PROGRAMS if rest)}
_OPENING_WORDS = BytesAhoCorasick([word.encode() for word in (*_FIRST_WORDS, *_LISTS["owners"])])
_NAME = re.compile(rf"(?:(?<![\w-])(?i:{any_of(_LISTS['first_words'])}) )?[\w.-]{{0,60}}\Z", re.A)
_QUOTED_CHARACTER = rf"[!#-&(-\[\]-_a-~{_LETTERS}]|\\{{1,2}}/"  # Any but quotes and backslashes.
_BARE_CHARACTER = rf"[!#-%*+\--:=?-Z^_a-z~{_LETTERS}]"  # Nor brackets, nor what parts a list: & , ; |
_SPACE = r"(?:(?:\s|\\{1,4}[nr]){1,40})"
_ASSIGNED = re.compile(
    rf"""
    (?:{QUOTE}|\*\*|\]){{0,2}}
    (?:(?<=[Pp]assword)\ (?:for|of)(?:\ \S{{0,40}}[^\s.,;]){{1,5}}?(?=\ is:?\ ))?
    (?P<sign>
        :\ ?\{{{_SPACE}?{QUOTE}{any_of(_LISTS["wrappers"])}{QUOTE}:    # {{"password": {{"S": …}}}}
      | (?<=["']),(?=\ ?b?["'][^"'\s]{{1,300}}["']\))(?:\ ?b)?   # [('x-api-key', '…')]
      | [ \t]{{0,40}}(?::?=>?|:(?:\*\*)?|\ is:?) | > | [ \t]
    )
    [ \t]{{0,40}}(?P<quote>{QUOTE})?(?i:(?:bearer|basic|token)\ )?
    (?P<value>(?(quote)(?:{_QUOTED_CHARACTER})|{_BARE_CHARACTER}){{0,{_LONGEST_WORD}}})
    """,
    re.X,
)
_AWAITS_VALUE = re.compile(
    rf"""
    (?:{"|".join(_NAME_ENDS)}|cookies?)
    (?: [^a-z\d] | (?<=\\)[nr] | {any_of(_LISTS["wrappers"])}(?=\\*["'])
      | value | is | bearer | basic | token
    ){{0,60}}+\Z
    """,
    re.I | re.A | re.X,
)
_OPEN_PHRASE = re.compile(
    r"""
    (?: (?:password|passwd|pwd|pass|passphrase)
        (?: \ is | \W{0,9}\ ?\{(?:\\n|\W){1,60}+\w{1,11} | \ ?=\ ?\w{1,12}(?=\() )?
        \W{1,12}?[NE]?
      | crypt\(
      | (?:identified\s+(?:by|with|via)|password\sfor) \s.{0,80}?
    )
    (?P<quote>["'`]) (?:(?!(?P=quote)).|(?P=quote){2}){1,256} \Z
    """,
    re.I | re.X,
)
# A generated password may hold any sign. In a dump of variables, only a space or a quote ends it.
_VALUE_OF_VARIABLE = re.compile(rf"(?:{_QUOTED_CHARACTER}){{1,256}}")
_NEXT_SETTING = re.compile(r"[;&](?:[\w .-]{1,40}=|[\s&\"']|\Z)")
_PHRASE = re.compile(
    rf"(?:{_QUOTED_CHARACTER}){{1,60}}(?: (?:{_QUOTED_CHARACTER}){{1,60}}){{1,3}}(?={QUOTE})"
)
_STAND_IN = re.compile(
    r"""[\[<{(].*[\]>})]$ | [\[<{(%][A-Za-z_{()%]*$ | \$[{(] | \$[A-Za-z_]*\d?$     # A template's gap,
    | arn: | \w+:// | [~.]{0,2}/[a-z._-]+(?:/|$)                                  # where the value is kept,
    | [A-Za-z_]+\d?(?:\.[A-Za-z_]\w{0,24})+(?:$|[(\[])                            # an attribute in code,
    | (?i:true|false|yes|no|none|null|string)$                                    # a switch or a type,
    | [\W_xX]+$ | (?i:.*(?:example|your|redacted|placeholder))                    # or a blank.
    """,
    re.X,
)
_VARIABLE_IN_CODE = re.compile(
    r"[a-z]+(?:_[a-z\d]+)*_[a-z]+$|[A-Z][A-Z\d]*(?:_[A-Z\d]+)*_[A-Z]+$|(?i:\D*(?:password|secret|token|key)\D*$)"
)
_USER = rf"[!$%&*+\-.0-9;=@-Z_a-z~{_LETTERS}]{{0,128}}"
_PASSWORD_CHARACTER = rf"[!#-&(-.0-\[\]-_a-~{_LETTERS}]"  # Any but quotes and slashes.
_GAP_FOR_PASSWORD = r"\$?[\[<{(][^@]{0,60}[\]>})][@…]|\[redacted|(?:\*+|%[sv]|%\(\w+\)s)@"
_PASSWORD = rf"(?P<value>(?!{_GAP_FOR_PASSWORD}){_PASSWORD_CHARACTER}{{1,256}})"
_IN_ADDRESS = re.compile(rf"://{_USER}:(?!\d+[?#,;)\]…]){_PASSWORD}(?:@(?=[\w\[$<{{%/…])|(?=…))")
_IN_GO_ADDRESS = re.compile(rf"(?<![\w:])\w{{1,64}}:{_PASSWORD}@(?:tcp|unix)\(")
# A value in quotes, in which a quote may be doubled or escaped, or else a word.
_LITERAL = rf"""
    (?P<quote>\\{{0,7}}["'])?
    (?P<value>(?(quote)(?:(?P=quote){{2}}|(?!(?P=quote))\\?[^\n…])|(?:{_QUOTED_CHARACTER})){{1,256}}+)
    (?(quote)(?:(?P=quote)|(?=…)))
"""
_ARGUMENTS = re.compile(
    r"""
    (?: [\w /=-]+ | \\\r?\n | \\{3,6}n      # A backslash continues a line, in JSON too.
      | (?:(?<=[ =])|(?<=-\w)) (?P<quote>\\{0,7}["']) [^\n]*? (?:(?P=quote)(?!,\s*"[\w-]+":)|\Z)
      | (?! \\+n | &&  | (?<=[a-z])\.\s | ",\s*"[\w-]+": ) [^\n`;|。]     # So a sentence or a field ends it.
    )*
    """,
    re.X,
)
_OPTION = re.compile(
    rf"""(?<=[\s"'])(?=(?P<option>--[a-z-]+|-[A-Za-z])(?P<gap>{QUOTE},\s*|[ \t]+|=)?{_LITERAL})""", re.X
)
_IN_SQL = re.compile(
    rf"""
    (?: (?P<identified>identified) (?:{_SPACE}(?:with|via){_SPACE}\S{{1,40}})?
        {_SPACE}(?:by|as|using) (?:{_SPACE}(?:password|values))? {_SPACE}
      | (?:crypt|password\ ?=\ ?{any_of(_LISTS["hash_functions"])})\(\ ?
      | (?-i:PASSWORD)\ ?[=(]\ ?
      | password (?:{_SPACE}for{_SPACE}\S{{1,80}}?\ ?=\ ?|{_SPACE})
    )
    (?:[NE](?=\\*'))?{_LITERAL}
    """,
    re.X | re.I,
)
_OPEN_SQL = re.compile(
    rf"(?:identified(?:\s+\S+){{0,4}}|password{_SPACE}(?:for|of)(?:\s+\S+){{0,6}})\s+\Z", re.I
)
_COOKIE_CHARACTER = r"[!#-&(-+\--:<-\[\]-_a-~]"  # Any but quotes, backslashes, commas and semicolons.
_COOKIES = re.compile(
    rf"""
    (?i:cookies?)
    (?: (?:\s|\\+n){{0,40}}(?:{QUOTE})?[Vv]alue(?=\\*["']?:) | b(?=["']) | [\]"'`\\*:=,>\ \t] ){{1,40}}+
    (?P<all>
        \[[^\]]* | \{{[^}}]*                        # A list or an object,
      | (?: (?i:expires)=\w+,\ ?[\w\ :-]{{0,25}}    # or a header, in which only a date has spaces.
          | ={QUOTE}{_COOKIE_CHARACTER}+{QUOTE} | [;,]\ * | {_COOKIE_CHARACTER}
        )*+
    )
    """,
    re.X,
)
_COOKIE = re.compile(
    rf"""
    (?: (?P<name>[\w.$%-]++) (?:=(?:{QUOTE})?|{QUOTE}:\s*{QUOTE}) (?!=) )?
    (?P<value>(?![\[{{]){_COOKIE_CHARACTER}+)
    """,
    re.X,
)
_REST_OF_KEY = re.compile(rb"[\w+/=-]{1,%d}" % _LONGEST_WORD)
_SESSION_TOKEN = re.compile(r"(?:[A-Za-z\d+/=]|%2[BF]|%3D|\\/){40,}")
# The rule of gitleaks wants a JWT whole, and with longer claims than some have.
_SHORT_JWT = re.compile(r"eyJ[\w-]{12,2000}+\.ey[\w-]+(?:\.[\w-]+)?", re.A)
_KEY_BLOCK_START = re.compile(r"-----BEGIN[ A-Z\d]{0,40}PRIVATE KEY(?: BLOCK)?-----")
_OPEN_KEY_BLOCK_START = re.compile(r"-----BEGIN[ A-Z\d]{0,60}\Z")
_KEY_BLOCK_PART = re.compile(r"(?P<last>-----END[ A-Z\d]{0,60}-----)|[A-Za-z\d+/=]{12}")
_LINE_OF_KEY = re.compile(r"[A-Za-z\d+/=]{20,80}")
_REST_OF_LINE = re.compile(r"[A-Za-z\d+/=]*(?:(?:\s|\\[nr]){1,4}[A-Za-z\d+/=]{1,11}(?=…|\Z))?")


def find(text: str) -> list[Found]:
    """In no order, and they may overlap. The keys in AWS's documentation, which say EXAMPLE, are left."""
    if len(text) < _SHORTEST:
        return []
    text = _with_narrow_digits(text)
    plain = _as_ascii(text)
    places = _places(plain)
    found = _find_in_place(text, plain, places)
    for group in _groups(text, places) if places else ():
        for named in group.values:
            found += _given_away(text, named, min(group.start, named.start))
    return [each for each in found if "EXAMPLE" not in text[each.start : each.end]]


def _find_in_place(text: str, plain: bytes, places: dict[str, list[int]]) -> list[Found]:
    """Those that have a shape, or stand directly after what gives them away."""
    found = [*_aws_secret_keys(text, plain), *map(Found._make, card_numbers.find(text, plain))]
    if places:
        found += _vendors_keys(text, plain, places)
        for word in places.keys() & _FINDERS.keys():
            found += _FINDERS[word](text, plain, word, places[word])
    return found


def _groups(text: str, places: dict[str, list[int]]) -> Iterator[Group]:
    if "value" in places:
        yield from secret_fields.records(text, places["value"], names_secret)
        yield from secret_fields.inserts(text, places["value"], names_secret)
    ends = sorted(at + len(word) for word in places.keys() & _HEADING_ENDS for at in places[word])
    yield from secret_fields.tables(text, ends, names_secret)


def _given_away(text: str, named: Named, context: int) -> Iterator[Found]:
    """The value is judged as a field of that name would be, so the same rules serve every layout."""
    value = text[named.start : named.end]
    if len(value) < _SHORTEST_CHOSEN:
        return
    is_quoted = text[named.start - 1] in "\"'`"
    if not is_quoted and _describes(text, named):
        return
    if named.name == _SECURE_STRING:
        # It is a secret whatever it is, even an address or JSON, unless it only stands in for one.
        is_gap = value[0] in "<$" and _STAND_IN.match(value)
        words = value.lower().replace("_", "-").split("-")
        if not (is_gap or _NOT_PASSWORDS.issuperset(words) or words[0] == "your" or value == "[redacted]"):
            yield Found(named.start, named.end, context)
        return
    lead = f'"cookies": {{"{named.name}": "' if named.is_cookie else f'"{named.name}": "'
    field = f'{lead}{value}"}}'
    plain = _as_ascii(field)
    for start, end, given_by in _find_in_place(field, plain, _places(plain)):
        if given_by < start == len(lead):
            # A value is known to be one whole, even if it holds a quote that would end it in a text.
            yield Found(named.start, named.end, context)
        elif given_by < len(lead) <= start:
            shift = named.start - len(lead)
            yield Found(start + shift, min(end + shift, named.end), context)


def _describes(text: str, named: Named) -> bool:
    """Whether it says something about a secret, as "Managed" does under "Password" in a comparison."""
    value = text[named.start : named.end]
    if " " in value and not set(value.lower().split()).isdisjoint(_LISTS["small_words"]):
        return True
    is_in_cell = text[max(0, named.start - 40) : named.start].rstrip(" ").endswith("|")
    is_wording = " " in value or (value[0].isupper() and _is_plain_word(value))
    return (
        is_in_cell and named.name[0].isupper() and (is_wording or value.lower() in _LISTS["hash_functions"])
    )


def _is_plain_word(word: str) -> bool:
    return all(part.isalpha() and not _is_mixed(part) for part in word.rstrip(",.;").split("-"))


def names_secret(label: str) -> bool:
    """Whether a heading or a sibling field says that a value is a secret. A bare "Key" does not."""
    return _names_secret(label[-60:])


@lru_cache(maxsize=1024)
def _names_secret(label: str) -> bool:
    lower = label.lower()
    if (
        label == _SECURE_STRING
        or lower in ("pass", "pwd")
        or lower.endswith((*_CARD_CODES, "cookie", "cookies"))
    ):
        return True
    name = label.rpartition("/")[2]
    return (lower.endswith(_NAME_ENDS) and any(_kind_of_name(name))) or card_numbers.is_card_name(label)


def is_telling(name: str) -> bool:
    """Whether a field with this name, or a list that begins with it, may give away a secret that it holds."""
    return _is_telling(name[-60:])


@lru_cache(maxsize=1024)
def _is_telling(name: str) -> bool:
    is_program = any(name.rpartition("/")[2] == words[0] for words in _PROGRAMS)
    is_name = name.lower().endswith((*_NAME_ENDS, "cookie", "cookies"))
    return is_program or is_name or card_numbers.is_card_name(name)


def start_of_unfinished(text: str) -> int:
    """From here on, text that is yet to come may make a secret, or make one longer."""
    text = _with_narrow_digits(text)
    word = start_of_word(text, len(text))
    # A stream most often pauses at the end of a sentence, so that is not held back unless it must be.
    starts = [len(text) if _ends_sentence(text[word:]) else word]
    for start in _open_places(text, word) if word else ():
        starts.append(start_of_word(text, start))
    if (card := card_numbers.start_of_unfinished(text, word)) < word:
        starts.append(start_of_word(text, card))
    if headers := list(_KEY_BLOCK_START.finditer(text, max(0, len(text) - _LONGEST_KEY_BLOCK))):
        header = headers[-1]
        end, is_closed = _end_of_key_block(text, header.end())
        if not is_closed and len(text) - end < _KEY_BLOCK_GAP + 70:
            starts.append(start_of_word(text, header.start()))
    return _start_of_open_group(text, _start_of_name(text, min(starts)))


def _start_of_open_group(text: str, cut: int) -> int:
    """It is `cut` unless that is in a record, a table or a statement whose names may give a value away."""
    offset = max(0, cut - _LONGEST_WORD)
    near = text[offset:]
    # Most chunks are a few plain words, and can be no part of one.
    is_plain = _SIGNS_OF_GROUP.isdisjoint(near.replace(", ", "")) and "--" not in near
    if not cut or (is_plain and "insert" not in near.lower()):
        return cut
    starts = [
        secret_fields.start_of_open_record(text, cut, names_secret),
        secret_fields.start_of_open_headings(text, cut),
    ]
    if places := _places(_as_ascii(near)):
        groups = _groups(near, places)
        starts += (offset + each.start for each in groups if each.start < cut - offset <= each.end)
    return start_of_word(text, min(starts)) if min(starts) < cut else cut


def lead_for_next_rows(text: str) -> str:
    places = _places(_as_ascii(text))
    return secret_fields.lead_for_next_rows(text, _groups(text, places) if places else ())


def _open_places(text: str, word: int) -> Iterator[int]:
    """The starts of the names, statements, commands and cookies that go on as far as `word`."""
    offset = max(0, word - _LONGEST_WORD)
    keywords = _places(_as_ascii(text[offset:word]))
    if not keywords:
        return
    for pattern, reach in (
        (_AWAITS_VALUE, 120),
        (_OPEN_PHRASE, 360),
        (_OPEN_KEY_BLOCK_START, 70),
        (_OPEN_SQL, 200),
    ):
        if match := pattern.search(text, max(0, word - reach), word):
            yield match.start()
    for keyword, places in keywords.items():
        starts = [offset + place for place in places]
        if keyword == "cookie":
            yield from (each.start() for each in _cookie_lists(text, starts) if each.end() >= word)
        elif keyword in _COMMANDS:
            near = (start for start in starts if start >= word - _LONGEST_COMMAND)
            yield from (start for start in near if _end_of_command(text, keyword, start) >= word)


def _start_of_name(text: str, start: int) -> int:
    """Goes back over the words that would be part of a name that went on here, as "api" and "my" would."""
    near = text[max(0, start - 30) : start].lower().encode("ascii", "replace")
    if not (near.endswith(b" ") and _OPENING_WORDS.find_matches_as_indexes(near)):
        return start
    if (owner := _owner_before(text, start)) is not None:
        return start_of_word(text, owner)
    before = text[max(0, start - 24) : start - 1].removesuffix('",').removesuffix("',")
    return start_of_word(text, start - 1) if _last_letters(before) in _FIRST_WORDS else start


def _last_letters(text: str) -> str:
    """The word that ends the text, in lower case, without a quote or an escaped line break before it."""
    plain = _as_ascii(text).decode().lower()
    return plain[len(plain.rstrip(ascii_letters + digits)) :]


def _owner_before(text: str, start: int) -> int | None:
    """Where "my" stands, if it is the word before this place or the one before that."""
    *words, rest = text[max(0, start - 30) : start].split(" ")
    end = start - len(rest) - 1
    for word in reversed(words[-2:]):
        if (last := _last_letters(word)) in _LISTS["owners"]:
            return end - len(last)
        if not word.isalnum():
            break
        end -= len(word) + 1
    return None


def start_of_word(text: str, end: int) -> int:
    """A word too long to hold back is compact JSON, which is cut after a comma, or data that is no key."""
    before = text[max(0, end - _LONGEST_WORD) : end]
    word = _WORD.match(before[::-1])
    assert word
    if word.end() < _LONGEST_WORD:
        return end - word.end()
    comma = before.find(",", _LONGEST_WORD // 2)
    return end - _LONGEST_WORD + comma + 1 if comma != -1 else end


def worth_remembering(text: str, found: Found) -> set[str]:
    """It may come again with nothing to give it away: alone, escaped for Markdown, or quoted in part."""
    value = text[found.start : found.end]
    if text.startswith("…", found.end):
        return set()
    if value.startswith("-----BEGIN"):
        return set(_LINE_OF_KEY.findall(value.replace("\\n", "\n")))
    if card_numbers.is_card_number(value):
        return {value, value.replace(" ", "").replace("-", "")}
    # A long token with a mark of its own is always found again, and a recording may see thousands.
    if found.context == found.start and len(value) > _LONGEST_REMEMBERED:
        return set()
    return {each for each in (value, unquote(value)) if len(each) >= _SHORTEST and _is_mixed(each)}


def _ends_sentence(word: str) -> bool:
    """Unless a key begins so, as some do with `hvs.`, or the word is a name such as "password"."""
    if not _END_OF_SENTENCE.fullmatch(word) or _AWAITS_VALUE.search(word):
        return False
    return word.lower() not in _starts_of_keywords()


@cache
def _starts_of_keywords() -> set[str]:
    return {word[:size] for word in _keywords()[1] if "." in word for size in range(1, len(word) + 1)}


def _with_narrow_digits(text: str) -> str:
    """A Japanese keyboard may type a card's number in full width. Places in the text stay as they are."""
    has_any = not text.isascii() and any(digit in text for digit in _WIDE_DIGITS)
    return text.translate(_NARROWED) if has_any else text


def _as_ascii(text: str) -> bytes:
    """A byte for each character, so that places in the one are places in the other."""
    plain = text.encode("ascii", "replace")
    if b"\\" in plain or b"%" in plain or b"\x1b" in plain:
        return _CODED_SPACE.sub(lambda match: b" " * len(match[0]), plain)
    return plain


@cache
def _keywords() -> tuple[BytesAhoCorasick, list[str]]:
    words = list({*gitleaks.rules_by_keyword(), *_FINDERS, *_HEADING_ENDS, "value"})
    return BytesAhoCorasick([word.encode() for word in words]), words


def _places(plain: bytes) -> dict[str, list[int]]:
    """Where each keyword stands, in any letter case."""
    search, words = _keywords()
    places: dict[str, list[int]] = defaultdict(list)
    for number, start, _ in search.find_matches_as_indexes(plain.lower(), overlapping=True):
        places[words[number]].append(start)
    return places


def _vendors_keys(text: str, plain: bytes, places: dict[str, list[int]]) -> Iterator[Found]:
    rules = gitleaks.rules_by_keyword()
    for rule in {rule for word in places for rule in rules.get(word, ())}:
        for context, start, end in rule.find(plain):
            # Such a rule asks only for the vendor's name, which `HEROKU_APP_ID` has too.
            is_other_value = start > context and not _AWAITS_VALUE.search(text, context, start)
            if not (_is_in_blob(plain, start) or (rule.needs_name and is_other_value)):
                yield Found(start, end, context if rule.needs_name else start)
    for word, starts in places.items():
        if by_start := [rule for rule in rules.get(word, ()) if rule.is_known_by_start]:
            spelt = [at for at in starts if any(r.starts_with(text[at : at + len(word)]) for r in by_start)]
            yield from _keys_by_start(text, plain, word, spelt)


def _keys_by_start(text: str, plain: bytes, word: str, starts: list[int]) -> Iterator[Found]:
    done = 0
    for start in starts:
        if start < done or (start and _REST_OF_KEY.fullmatch(plain[start - 1 : start].strip(b"=/"))):
            continue
        whole = _REST_OF_KEY.match(plain, start)
        assert whole
        # Only long keys are in base64. After a short one, a slash begins the rest of a path.
        key = whole[0].decode() if len(whole[0]) >= 80 else re.split("[/=]", whole[0].decode())[0]
        done = start + len(key)
        shortest = 4 if text.startswith("…", done) else 16
        runs = (run for run in key[len(word) :].translate(_SIGNS_AS_SPACES).split() if len(run) >= shortest)
        if not _is_in_blob(plain, start) and any(map(_is_mixed, runs)):
            yield Found(start, done, start)


def _is_in_blob(plain: bytes, start: int) -> bool:
    """Long encoded data, such as encrypted reasoning, may hold the start of a key by chance."""
    return start >= _SHORTEST_BLOB and not plain[start - _SHORTEST_BLOB : start].strip(_BLOB_CHARACTERS)


def _is_mixed(text: str) -> bool:
    """It has letters and digits, or letters in both cases that spell nothing."""
    if text.isalpha():
        return not (text.islower() or text.isupper()) and looks_random(text)
    return any(map(str.isdigit, text)) and any(map(str.isalpha, text))


def _aws_secret_keys(text: str, plain: bytes) -> Iterator[Found]:
    """They have no mark but their length, which is 40 characters of base64. A hash has only one case."""
    if len(plain) < 40:
        return
    runs = b" %s " % plain.translate(_BASE64_AS_X)
    end = 0
    while (start := runs.find(b" %s " % (b"x" * 40), end)) != -1:
        end = start + 40
        key = text[start:end]
        is_part = plain[start - 1 : start] in (b"-", b"_", b".") or plain[end : end + 1] in (b"-", b"_", b"=")
        changes_of_case = len(re.findall("[a-z][A-Z]|[A-Z]{2}[a-z]", key))
        if not is_part and changes_of_case >= 2 and looks_random(key):
            yield Found(start, end, start)


def _tokens(pattern: re.Pattern[str]) -> _Finder:
    """For a pattern that begins at its keyword, and is the whole secret."""

    def finder(text: str, plain: bytes, word: str, starts: list[int]) -> Iterator[Found]:
        done = 0
        for start in starts:
            if (
                start >= done
                and not plain[start - 1 : start].isalnum()
                and (token := pattern.match(text, start))
            ):
                done = token.end()
                yield Found(start, done, start)

    return finder


def _named_values(text: str, plain: bytes, word: str, starts: list[int]) -> Iterator[Found]:
    done = 0
    for end in (start + len(word) for start in starts):
        assigned = _ASSIGNED.match(text, end) if end > done else None
        # Most often the word is in a sentence, and a plain word follows it.
        if assigned and (
            word in _PASSWORD_NAMES or assigned["sign"] == "=" or not _PLAIN_WORD.fullmatch(assigned["value"])
        ):
            # From `plain`, where the n of an escaped line break is not part of the name.
            before = plain[max(0, end - 70) : end].decode()
            name = _NAME.search(before)
            assert name
            is_in_arn = text.startswith(":", end) and before.endswith(":", 0, name.start())
            is_closing_tag = before.endswith("</", 0, name.start())
            if is_in_arn or is_closing_tag:
                continue
            start, context = assigned.start("value"), end - len(name[0])
            owner = _owner_before(text, context) if word in _PASSWORD_NAMES else None
            if value := _secret_in(name[0], assigned) or _chosen_password(
                name[0], assigned, owner is not None
            ):
                done = start + len(value)
                yield Found(start, done, context if owner is None else owner)
            elif len(assigned["value"]) > 100:
                done = assigned.end()  # Looking for names inside it would read it again for each one.


def _secret_in(name: str, assigned: re.Match[str]) -> str:
    """The value that is assigned to this name, if it is a secret."""
    is_password, is_key = _kind_of_name(name)
    text, sign, start = assigned.string, assigned["sign"], assigned.start("value")
    value = assigned["value"] if assigned["quote"] else assigned["value"].rstrip(".:")
    after = "" if assigned["quote"] else text[assigned.end() : assigned.end() + 1]
    is_setting = sign == "=" and assigned.end("sign") == start
    if name.lower().endswith(_CARD_CODES):
        return value if value.isdecimal() and len(value) in (3, 4) else ""
    if after == "'" and text.startswith("'s ", assigned.end()):
        return ""  # It says whose the secret is.
    if name.lower() == "pass":
        # Tests, compilers and travellers have passes too, so the value must look like a password.
        is_field = assigned["quote"] or is_setting or (sign == ":" and not value[:1].isdigit())
        is_ticket = value.isupper() and not name.isupper()
        is_password = bool(is_field and sign.strip() and _is_mixed(value) and not is_ticket)
    # In a dump of variables or a connection string, a password is one whatever it looks like.
    if is_password and is_setting and name.isupper():
        if not (after in (";", "&") and _NEXT_SETTING.match(text, assigned.end())):
            whole = (assigned["quote"] and _PHRASE.match(text, start)) or _VALUE_OF_VARIABLE.match(
                text, start
            )
            return whole[0] if whole and not _STAND_IN.match(whole[0]) else ""
    elif is_password and assigned["quote"] and sign.strip() and (phrase := _PHRASE.match(text, start)):
        # A form may have a label here, such as "Enter it again".
        is_secret = _is_mixed(phrase[0]) or (sign == "=" and name.isupper())
        return phrase[0] if is_secret and not _STAND_IN.match(phrase[0]) else ""
    if not (value and (is_password or is_key)) or after in ("(", "[") or _STAND_IN.match(value):
        return ""
    if is_password and is_setting and after in (";", "&"):
        return value
    is_prose = sign.strip() in ("", "is", "is:") and not name.startswith("--")
    is_next_option = not sign.strip() and value.startswith("--")
    if is_next_option or _VARIABLE_IN_CODE.match(value):
        is_secret = False
    elif not is_password:
        is_secret = len(value) >= (16 if is_prose else 12) and _is_mixed(value) and looks_random(value)
    elif _is_mixed(value):
        is_secret = len(value) >= 6
    elif value.isalpha():
        is_secret = is_setting and after not in (",", ")")  # Not a keyword argument in code.
    else:
        is_secret = len(value) >= 6 and not is_prose and bool(is_setting or assigned["quote"])
    return value if is_secret else ""


def _chosen_password(name: str, assigned: re.Match[str], has_owner: bool) -> str:
    """The value, if its place alone shows it to be a password, though it may look like any word."""
    is_switch = not set(name_words(name)).isdisjoint(_LISTS["switch_words"])
    is_in_list = assigned["sign"].rstrip(" b") == ","  # Such as ('user', 'password', 'email').
    if is_switch or is_in_list or not name.lower().endswith(_PASSWORD_NAMES):
        return ""
    text, sign, quote = assigned.string, assigned["sign"].strip(), assigned["quote"]
    value, start = assigned["value"], assigned.start("value")
    if quote and (phrase := _PHRASE.match(text, start)):
        # A form's label has a capital, and a message has small words such as "is".
        is_passphrase = phrase[0].islower() and set(phrase[0].split()).isdisjoint(_LISTS["small_words"])
        value = phrase[0] if is_passphrase else ""
    after = text[start + len(value) : start + len(value) + 9]
    if sign in ("is", "is:") and not quote:
        value = value.rstrip(".:!?")
        is_marked = has_owner and not after.startswith("'s ") and not value.endswith(("ed", "ing"))
    elif quote:
        # A manual gives a product's default password as code.
        is_in_manual = sign in ("is", "is:") and quote == "`" and not has_owner
        is_marked = (
            bool(sign or name.startswith("--")) and after.startswith((quote, "…")) and not is_in_manual
        )
    elif sign == ">":
        is_marked = text.startswith(f"</{name}", start + len(value))
    elif value.isdecimal() and sign.endswith(":") and text[assigned.start()] in "\\\"'":
        is_marked = True  # It is a number in JSON.
    elif sign:
        # It is all the rest of its line, as in YAML, and so is not the start of a sentence.
        escaped = after.lstrip("\\")[:1] if after.startswith("\\") else None
        ends_line = after[:1] in ("", "\n", "\r", "…", '"', "'") or escaped in ("n", "r", '"', "'")
        is_marked = ends_line and not value.endswith((".", ":")) and not _VARIABLE_IN_CODE.match(value)
    else:
        is_marked = name.startswith("--") and value.isalnum() and after[:1] not in ("(", "[")
    return value if is_marked and _may_be_chosen(value) else ""


def _may_be_chosen(value: str) -> bool:
    """Whether somebody could have it for a password. If not, it describes one or stands in for one."""
    if len(value) < _SHORTEST_CHOSEN or _STAND_IN.match(value):
        return False
    if any(map(str.isdigit, value)):
        return True
    lower, words = value.lower(), name_words(value)
    is_description = lower in _NOT_PASSWORDS or _NOT_PASSWORDS.issuperset(words or [lower])
    is_variable = value.isupper() and "_" in value
    return not (is_description or is_variable or "password" in lower or "pwd" in words)


@lru_cache(maxsize=1024)
def _kind_of_name(name: str) -> tuple[bool, bool]:
    """Whether it names a password, which people choose, and whether a key, which is random."""
    words = " ".join(name_words(name))
    key_ends = [
        *_LISTS["key_ends"],
        *(f"{kind}{space}key" for kind in _LISTS["kinds_of_key"] for space in ("", " ")),
        *(f"{kind}{space}token" for kind in _LISTS["kinds_of_token"] for space in ("", " ")),
    ]
    is_variable = name.isupper() and name.endswith("_TOKEN")
    is_token = is_variable and not any(word in name for word in _LISTS["harmless_tokens"])
    is_key = is_token or name in ("token", "sig") or f" {words}".endswith(tuple(key_ends))
    return words.endswith(tuple(_LISTS["password_ends"])) or name == "Pwd", is_key


def _passwords(pattern: re.Pattern[str], before: int = 0) -> _Finder:
    """For a pattern that begins at its keyword, or at most `before` characters ahead of it."""

    def finder(text: str, plain: bytes, word: str, starts: list[int]) -> Iterator[Found]:
        for at in starts:
            match = (
                pattern.search(text, max(0, at - before), at + len(word))
                if before
                else pattern.match(text, at)
            )
            if match:
                yield Found(*match.span("value"), match.start())

    return finder


def _in_commands(text: str, plain: bytes, program: str, starts: list[int]) -> Iterator[Found]:
    options, form = _COMMANDS[program]["options"], _COMMANDS[program]["form"]
    cookie_option = _COMMANDS[program].get("cookie_option")
    done = 0
    for start in starts:
        if start < done:
            continue
        after, end = start + len(program), _end_of_command(text, program, start)
        if cookie_option and text.find(cookie_option, after, end) != -1:
            for each in _OPTION.finditer(text, after, end + 300):
                if each["option"] == cookie_option and each.start() < end:
                    yield from _given_away(text, Named("cookie", *each.span("value")), start)
        # A password may hold a sign such as `|`, and so reach beyond what seemed to be the command's end.
        given = _OPTION.finditer(text, after, end + 300) if end > after else ()
        option = next((each for each in given if each["option"] in options), None)
        if not option or option.start() >= end:
            done = min(end, start + _LONGEST_COMMAND // 2)  # The name may come again among the arguments.
            continue
        if form == "joined" and option["gap"]:
            continue
        if form == "first" and not all(word[0] in "-\"'\\" for word in text[after : option.start()].split()):
            continue
        at, value = option.start("value"), option["value"]
        if not option["quote"]:
            value = "" if option["gap"] and value.startswith("-") else value.rstrip(".,;)")
        if form == "user":
            user, _, value = value.partition(":")
            at += len(user) + 1
        # A container may be named after its program, as in `docker run --name mongo -p 27017:27017`.
        is_ports = ":" in value and not value.removesuffix("/tcp").strip("0123456789.:")
        if _may_be_chosen(value) and not is_ports and option["option"] + value not in _LISTS["other_options"]:
            done = at + len(value)
            yield Found(at, done, start)


def _end_of_command(text: str, program: str, start: int) -> int:
    """It is `start` if the program's name is only a part of a word or of a folder's path there."""
    after = start + len(program)
    before = _as_ascii(text[max(0, start - 12) : start]).decode()
    is_in_word = before[-1:].isalnum() or before.endswith(("-", "_", ".", "/"))
    if is_in_word and not before.endswith(("bin/", "./")):
        return start
    following = text[after : after + 12].removeprefix(".exe").lstrip("\\")
    if not (text.startswith(program, start) and following.startswith((" ", '",', "',"))):
        return start
    arguments = _ARGUMENTS.match(text, after, start + _LONGEST_COMMAND)
    assert arguments
    return arguments.end()


def _in_sql(text: str, plain: bytes, word: str, starts: list[int]) -> Iterator[Found]:
    done = 0
    for start in starts:
        is_word = start >= done and not plain[start - 1 : start].replace(b"_", b"x").isalnum()
        if not (is_word and (match := _IN_SQL.match(text, start))):
            continue
        value = match["value"] if match["quote"] else match["value"].partition(";")[0].rstrip(",)")
        end = match.start("value") + len(value)
        if match["identified"]:
            # In lower case these words are more often English, as in "a queue is identified by its name".
            last = match.end() if match["quote"] else end
            after = text[last : last + 1]
            is_no_word = len(value) >= 6 and any(map(str.isdigit, value))
            is_literal = match["quote"] and (is_no_word or after in ("", "\n", '"', "\\"))
            is_sql = match["identified"].isupper() or after == ";" or is_literal
        else:
            # The quote may close a text in code, as in `print('Wrong password ', name, '!')`.
            is_quotation = " " in value and (match["quote"] or "").endswith('"')
            is_sql = match["quote"] and value[0] not in " ,.:;+)]}" and not is_quotation
        if is_sql and _may_be_chosen(value):
            done = end
            yield Found(match.start("value"), end, start)


def _named_or_in_sql(text: str, plain: bytes, word: str, starts: list[int]) -> Iterator[Found]:
    yield from _named_values(text, plain, word, starts)
    yield from _in_sql(text, plain, word, starts)


def _cookie_lists(text: str, starts: list[int]) -> Iterator[re.Match[str]]:
    done = 0
    for start in starts:
        if start >= done and (cookies := _COOKIES.match(text, start)):
            done = cookies.end() - len("cookies:")  # Its last word may begin the next header.
            yield cookies


def _cookies(text: str, plain: bytes, word: str, starts: list[int]) -> Iterator[Found]:
    """Attributes such as Path stay readable, and so do preferences such as `theme=dark`."""
    for cookies in _cookie_lists(text, starts):
        last_name = ""
        for cookie in _COOKIE.finditer(text, *cookies.span("all")):
            name, value = cookie["name"] or "", cookie["value"].rstrip(".)")
            if name.lower() == "name":
                last_name = value  # A browser lists each as {"name": "sid", "value": …}.
            name = "".join(name_words(last_name if name.lower() == "value" else name))
            if name in _LISTS["cookie_attributes"] or not (
                cookie["name"] or cookie.span() == cookies.span("all")
            ):
                continue
            is_session = name == "id" or name.endswith(tuple(_LISTS["session_cookie_ends"]))
            shortest = _SHORTEST if cookie["name"] else 2 * _SHORTEST
            is_random = len(value) >= shortest and _is_mixed(unquote(value)) and looks_random(value)
            if (is_session or is_random) and _may_be_chosen(value):
                yield Found(cookie.start("value"), cookie.start("value") + len(value), cookies.start())


def _private_keys(text: str, plain: bytes, word: str, starts: list[int]) -> Iterator[Found]:
    done = 0
    for start in starts:
        if start >= done and (header := _KEY_BLOCK_START.match(text, start)):
            done, _ = _end_of_key_block(text, header.end())
            if done > header.end():
                yield Found(start, done, start)


def _end_of_key_block(text: str, start: int) -> tuple[int, bool]:
    """Also whether its last line was seen. It is `start` for a header that no key follows, as in a manual."""
    end = at = start
    while part := _KEY_BLOCK_PART.search(text, at, end + _KEY_BLOCK_GAP):
        if part["last"]:
            return part.end() if end > start else start, True
        line = _REST_OF_LINE.match(text, part.end())
        assert line
        at = line.end()
        if looks_random(text[part.start() : at]):
            end = at
    return end, False


_FINDERS: dict[str, _Finder] = {
    **dict.fromkeys(_NAME_ENDS, _named_values),
    **dict.fromkeys(map(str.lower, _LISTS["session_token_starts"]), _tokens(_SESSION_TOKEN)),
    "eyj": _tokens(_SHORT_JWT),
    **dict.fromkeys(("@tcp(", "@unix("), _passwords(_IN_GO_ADDRESS, before=330)),
    "://": _passwords(_IN_ADDRESS),
    **dict.fromkeys(_COMMANDS, _in_commands),
    "password": _named_or_in_sql,
    "identified": _in_sql,
    "crypt(": _in_sql,
    "cookie": _cookies,
    "-----begin": _private_keys,
    # OpenAI, Anthropic and many who copy them give out more kinds of `sk-` key than gitleaks has rules for.
    "sk-": _keys_by_start,
    "whsec_": _keys_by_start,  # Stripe's secrets for webhooks.
}
