"""How mails in English and Japanese begin, ask and end."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


HEADER = re.compile(
    r"(?i)\**(?:(?P<sender>from|差出人|送信者)|(?P<subject>subject|件名)|to|cc|date|sent|宛先|(?:送信)?日時)"
    r"\**\s?[:：]\**\s*(?:(?:re|fwd?): *)*(?P<value>.*)"
)
CHAT_STAMP = _any(
    r"\[[\d/:, ]{4,20}(?: ?[AP]M)?\] [^:：]{1,40}[:：]\s*",
    r"[^\d:?？]{2,40}\s\[?\d\d?:\d\d(?: ?[AP]M)?\]?$",
)
GREETING = _any(
    r"(?:hi|hello|hey|dear|greetings|(?:good )?(?:morning|afternoon|evening))"
    r"(?: [\w@.'-]+){0,4}?(?:[,.!:](?: |$)| [-–—] |$)",
    r"[^\s。？?]{0,30}(?:\s[^\s。？?]{1,30}){0,3}\s?(?:様|さま|さん|御中|各位|殿)$",
    r"(?:いつも|平素より)?.{0,4}(?:お世話に|お疲れ|おつかれ)[^。！!]*[。！!]?",
)
SIGN_OFF = _any(
    r"(?:(?:many|with|kind|kindest|best|warm|warmest|all the|yours|thanks (?:and|&)) ){0,3}"
    r"(?:thanks?(?: you)?|thx|regards|wishes|best|cheers|sincerely|br|rgds|(?:talk|speak) soon)"
    r"(?: (?:again|a lot|so much|very much|in advance)){0,2}[,.!]*(?-i:(?: -?[A-Z]\w+){0,2})",
    r"(?-i:[A-Z])\w+(?: \w+)?,|--|sent from my .*",
    r"[^。？?]{0,40}(?:よろしく|宜しく)お願い[^。]*。?|以上です。?",
)
HISTORY = _any(
    r"-+ ?(?:original message|元のメッセージ) ?-+",
    r"on .{5,200} wrote:$",
    r"\d{4}[年/].{5,100}[>＞] ?:$",
)
FORWARD = _any(r"-+ ?(?:forwarded message|転送.{0,8}) ?-+", "begin forwarded message")
POSTSCRIPT = _any(r"p\.?s\b", "追伸")
ITEM = re.compile(
    r"(?:[-*•]\s|[・●①-⑳]|(?P<named>(?:Q|Question ?|質問)\d\d?[.:：)．\s]|【(?:質問|Q)\d*】)"
    r"|[(（]?(?:\d\d?|[a-h])(?:[)）．、]|\.(?!\d|[a-z]\.)))\s*"
)
TITLE = _any("[■◆【#]", r"\[/?\w+\]$")
SENTENCE_END = re.compile(
    r"(?<=\S[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)(?<! \?\?)\s+|(?:(?<=[。？！])|(?<=[すう]か)(?=\s))\s*"
)
ASKS = _any(
    r"[?？]['\")）」]*$",
    r"(?:か|かね|かな)。?$|かどうか|教えて|お教え|お知らせ(?:くだ|いただ)|ご教[示授]|知りたい|伺い(?:し)?た",
    r"確認したい(?:です|と)|(?:わ|分)かりません",
    r"\bneed (?:the|an?) [^.]{0,40}\b(?:limit|quota|max|maximum|size|steps|price|default)s?\b",
    r"\b(?:can'?t|cannot|couldn'?t) (?:figure|work|find) out|\b(?:not sure|unsure|unclear) (?:if|wh|how)",
    r"(?:^|, |\b(?:please|pls|kindly|also) )(?:confirm|advise|explain|clarify|describe |tell (?:me|us))",
    r"\blet (?:me|us) know (?:wh|how|if (?!you|i |any|th(?:at|is|ere)))",
    r"\b(?:like|wants?|needs?) to (?:know|understand|confirm|find out)|\bwonder(?:ing)? (?:if|wh|how)",
    r"^(?:(?:also|and|finally|lastly),? )?(?:(?:can|could) (?:we|i)|is (?:it|there)|does"
    r"|(?:how|what|why|where|which) (?:do|does|can|is|are|long|many|much|big))\b",
)
ANNOUNCES = _any(
    r"\b(?:questions|(?:the following|below|these)(?: \w+)?|to know|from you|confirm|clarify|explain)\W*$",
    r"\bquestions?\b.{0,40}:$",
    r"^.{0,20}(?:質問|(?:確認|照会)事項)(?:です)?[。】：:]?$",
    r"(?:以下|下記|次の|上記|\d点|いくつか)[^、]{0,12}、?[^、]{0,6}(?:教えて|ご教[示授]|確認|質問|伺い)",
)
# A question to a person, unless it also asks for information or names a product.
PERSONAL = _any(
    r"\b(?:you|your|shall (?:i|we)|how (?:was|are things|is it going)|how's)\b",
    r"[おご][一-鿿]|打ち?合わ?せ|(?:ちょっと|今|少し)(?:いい|よろしい)",
)
INFORMATIVE = _any(
    r"\b(?:know|tell|explain|confirm|recommend|suggest|advise|clarify|check|support|offer|charge|help us \w+"
    r"|why|which|whether|how (?:do|can|to|long|many|much)|what(?! time))\b",
    r"(?-i:[A-Za-z][A-Z0-9]|(?:in|on|with|for|does|use) [A-Z][a-z]+(?<!day)\b)",
    r"教|お知らせ|知り|(?:[ァ-ヴー]{4}|[A-Za-z]{3}).*(?:でき|可能|方法|違い|場合)",
)
EMPTY = _any(
    r"\b(?:a|quick|short) (?:call|chat|meeting)\b|\bmakes? sense\?",
    r"^(?:any (?:ideas?|thoughts|advice|pointers)|thoughts|ideas|right|got a \w+|please advise)\W*$",
    r"^(?:can|could|would) you (?:please )?advise\W*$|^(?:[^、]{0,12}、)?ご(?:教[示授]|確認)[^、]{0,25}$",
)
NEW_SUBJECT = _any(
    r"(?:(?:and )?also|finally|lastly|second(?:ly)?|third(?:ly)?|separately|one more|another|p\.?s)\b",
    "また、|それから|あわせて|併せて|最後に|もう[一1１]",
)
GOES_ON = _any(
    r"(?:or|if (?:so|not|yes|no)|and if)\b|(?:[!-~]+ ){0,2}[!-~]+$",
    "それとも|もしくは|(?:もし|でき|ある|ない|可能|その)[^、]{0,8}(?:場合|なら|れば)",
)
