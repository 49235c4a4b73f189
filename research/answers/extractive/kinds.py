"""Recognises the kinds of question that an API reference cannot answer."""

import re
from datetime import date, timedelta
from functools import cache
from typing import Literal

from research.sources.reference.query import asking_part, cleaned

Kind = Literal["news", "price", "comparison", "design"]

_QUOTED = re.compile(r'"[^"\n]{20,}"|「[^」]{20,}」')
# In these, `…` stands for a few words of the same sentence.
_CUES: dict[Kind, tuple[str, ...]] = {
    "news": (
        r"(what'?s|what is|anything) new|news|new features?|announce\w*|latest (on|in|from)|re:invent",
        r"(latest|recent|any) (\w+ ){0,3}(updates|launches|releases|features)",
        r"(aws|amazon) (just )?(launch|release|ship)(e?d|ped)? (for|in|at|this|last|today|recently|lately)",
        r"(what|anything)('s| has| was)? (changed|launched|released|shipped|added) …(recently|lately|this)",
        r"roadmap|eta|timeline|any ?time soon|any (update|word|plans?) (on|to|for)|generally available",
        r"(is|are) …coming (to|soon)",
        r"when (will|is|are|does) …(support(ed)?|available|coming|getting updates)",
        r"(being|getting|been|be|really) (retired|discontinued|deprecated|sunset|phased out|killed off)",
        r"end of (life|support)|eol|going away|new customers|(has|have) (there|\w+) (ever )?been …outages?",
        r"(is|was) (there an outage|\w+ down)|did (aws|something|anything) change",
        "最新情報|新機能|新着|発表|ロードマップ",
        "(最近|最新|今[週月年])の…アップデート|アップデート(情報|は|を教)",
        "(対応|提供|リリース|廃止|終了)(される|する|の)?予定|いつ(頃|ごろ)",
        "(サービス|サポート|提供)(が|を|は)?終了|廃止|新規受付",
    ),
    "price": (
        r"how much …(costs?|charged?|pay|billed|save|(a|per) (month|hour|year))|how (expensive|pricey)",
        r"what (does|do|will|would) …cost|what('s| is| are) the (\w+ )?(cost|price|fee|charge|rate per)s?",
        r"pricing|priced|price (of|per|for)|cost per|cheapest|refund\w*|money back|waive\w*|discounts?",
        r"cheaper (than|way|option|alternative|to)|(is|are|be) …cheaper",
        r"(minimum|extra|additional|hidden|monthly|hourly) (charge|fee)s?",
        r"costs? (anything|extra|more|money|so)",
        r"(is|are) ([\w-]+ ){0,5}(free(?! (space|storage|memory|disk))|billed|charged|so expensive)",
        r"(do|will|would|am|are) (i|we) (still )?(get |be |being |have to )?(charged|billed|pay|paying)",
        r"(covered by|count (as|against|towards?)|in|within) the free tier",
        "いくら(?!でも)|無料|返金|単価",
        "(料金|費用|コスト|価格|お金)(は|が|も|って|体系|を教)|課金(され|対象)|安(い|く|上が)",
    ),
    "comparison": (
        r"^\W*compare|differen(ces?|t) (between|from)|what('s| is| are) the (\w+ )?differences?",
        r"vs|versus|pros and cons|trade-?offs?|compared (to|with)|how do(es)? (?!i |we )…(compare|differ)",
        r"(^|(?<=[,.:?] )|(?<=so )|(?<=and ))which (\w+ )?(of …)?(is|would|should) "
        r"(\w+ ){0,2}(better|best|faster|pick|choose|use|go)",
        r"which (one )?do (i|we) need|(basically|essentially|just) the same( thing)?",
        r"which of (the two|them|these)|(should(?! be)|better) …or(?! not)|better than|when would (i|we|you)",
        r"(advantages?|benefits?|downsides?|point) (of|to|over)|alternatives? to",
        r"(lose|gain) (anything |much )?(by|if)",
        r"why (would \w+ )?(use|pick|choose)|what (would|does) …(give|buy|offer|get) (me|us|you)",
        "(?<!間)違い|どう違|どちら|どっち|比較|比べ|使い分け|メリット|どれが(いい|良|よい)|どれを(選|使)",
    ),
    "design": (
        r"best practices?|recommend(ed)?|advice|anti-?pattern|overkill|rule of thumb|doing (it|this) wrong",
        r"(good|bad) (idea|reason|fit|practice)",
        r"(how|what|where) (do|does|are) (\w+ )?(people|others|everyone)",
        r"(is|are) …(worth|sensible|reasonable|sane|wise|the (best|right) (way|approach|choice|tool))",
        r"(how|what) would you|should (i|we) (use|go|move|switch|split|put|keep|have)|when should (i|we|you)",
        r"how (should|would|do) (i|we|you) (re)?(design|architect|structure|model|organi[sz]e|lay out)",
        r"(best|better|right|good|usual|sensible|typical|standard|common) (architecture|design|pattern)",
        r"(better|usual|sensible|typical|standard|accepted|idiomatic) (way|approach|strategy|setup)",
        "ベストプラクティス|おすすめ|オススメ|お勧め|推奨|定番|一般的|設計|アーキテクチャ|べきで",
        "(どう|どの|どんな)…構成|[皆み]な?さん",
    ),
}


def kind_of(question: str) -> Kind | None:
    """Only the asker's own asking counts: a bill may be no more than how a problem came to light."""
    asked = asking_part(_QUOTED.sub(" ", cleaned(question))).replace("’", "'")
    return next(
        (kind for kind, cues in _CUES.items() if any(_pattern(cue).search(asked) for cue in cues)), None
    )


@cache
def _pattern(cue: str) -> re.Pattern[str]:
    is_english = cue.replace("…", "").isascii()
    pattern = cue.replace("…", r"[^?.。]{0,80}?" + r"\b" * is_english)
    return re.compile(rf"\b(?:{pattern})\b" if is_english else pattern, re.I)


_NEWS_WORDS = re.compile(
    r"\b(new|news|features?|announce\w*|latest|recent(ly)?|lately|updates?|changed|added|roadmap|eta|soon"
    r"|launch(e[sd])?|release[sd]?|ship(ped)?|today|(this|last) (week|month|year))\b"
    r"|最新|情報|新機能|新着|発表|アップデート|最近|今週|今月|今年",
    re.I,
)
_USUAL_DAYS = 90
_DAYS = {r"today|yesterday|week|今日|[今先]週": 14, r"month|[今先]月": 62, r"year|[今去昨]年": 366}


def subject_of(question: str) -> str:
    return _NEWS_WORDS.sub(" ", question)


def is_recent(published: str, question: str, today: date) -> bool:
    """`published` is an ISO date, or only its year and month."""
    days = next((days for period, days in _DAYS.items() if re.search(period, question, re.I)), _USUAL_DAYS)
    return published >= (today - timedelta(days)).isoformat()[: len(published)]
