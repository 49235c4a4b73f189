"""English and Japanese phrases that tell talk about the work from the work itself."""

import re


def _any_of(english: str, japanese: str) -> re.Pattern[str]:
    """Alternatives are parted by `|` or a new line. The English ones match whole words."""
    words, others = (re.sub(r"\s*\n\s*", "|", each.strip()) for each in (english, japanese))
    words = words.replace("'", "['’]")
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])|{others}", re.I)


ROUTING = _any_of(
    r"""
    hand(?:ed|ing)(?: \w+){0,3} (?:off|over|on|to)|hand (?:it |this )?(?:off|over)
    pass(?:ed|ing)? (?:it|this|that|them|along)|rout(?:e|ed|ing) (?:it|this|to)|delegating|escalating
    transferr?(?:ing)? (?:you|this|it|to)|best (?:placed|suited|handled)|belongs? (?:to|with)
    falls (?:under|outside)|bring(?:ing)? (?:\w+ )?in|starting with the|(?:right|best) (?:person|team)
    connect you|(?:route|intent|category|next agent)(?=:)
    """,
    "引き継ぎま|引き継ぐ|(?:に|へ)お?(?:渡し|回し|任せ|委ね|つなぎ|取り次ぎ)(?:し|いたし)?ま|振り分け|に代わりま|適任|管轄",
)
"""Who should go on with the task."""

ROLE = _any_of(r"agents?|specialists?|experts?|expertise", "エージェント|担当|専門|チーム")

NARRATION = _any_of(
    r"""
    let me|let's (?:see|start|check|look)
    I(?:'ll|'d|'m going to| will| should| need| can| cannot| can't| don't)
    I(?:'ve| have)? (?:\w+ )?(?:found|written|wrote|read|put|sent|gone|looked|searched|pulled|retrieved)
    I(?:'ve| have)? (?:\w+ )?(?:drafted|prepared|created|completed|finished|compiled|gathered|loaded|saved)
    I(?:'ve| have)? (?:\w+ )?(?:analy[sz]ed|compared|identified|included|added|covered|kept|asked|shared)
    the (?:user|customer|caller)(?:'s \w+| is asking| asks| wants| mentions| says| needs| reports)
    (?:the|this) (?:request|question|task|query|ticket|message)|here(?:'s| is| are) (?:the|a|an|my|your)
    certainly|of course|hope this helps|feel free|happy to help
    """,
    r"""
    (?:作成|取得|検索|調査|整理|集計|分析|依頼|修正|翻訳|英訳|照会)(?:を|が)?(?:し|いたし|でき)ま
    調べま|まとめま|完了しま|承知|かしこまり|以下(?:の|が|に|は)|ユーザー(?:は|の|が)
    (?:質問|依頼|相談|問い合わせ)(?:は|内容|です)|考え(?:ます|てみ)|判断しました|私(?:に|で)は|[要さ]そう
    お待ちください|問い合わせありがとう
    """,
)
"""What the agent did, or is about to do."""

APPROVAL = _any_of(
    r"""
    ^\W*(?:ok|okay|yes|pass|fine|good|clean|valid|safe)(?=\W*$|[.,:!])|lgtm|approved?
    all (?:good|clear|correct)
    (?:looks?|reads?|is|are|seems?) (?:good|fine|great|well|correct|accurate|clean|compliant|ok)|passed
    no (?:\w+ ){0,2}(?:errors?|issues?|problems?|changes?|concerns?|typos?|corrections?)
    nothing to (?:change|fix|correct|add)|ready (?:to|for)|good to go|cleared|sign(?:ed)?[- ]off|verdict
    checked|checks? out|verified|reviewed|proofread and|score\W{1,3}\d+|\d+ ?(?:/|out of) ?100?
    """,
    r"""
    (?:問題|誤り|脱字|間違い|点|箇所|指摘|表現|不備|違反|矛盾)[はもが]?(?:特に)?(?:あり|ござい|見当たり)ません
    問題な[しいく]|修正不要|検出されません|差し支え|承認|合格
    (?:評価|スコア|判定)[:：]|(?:確認|点検|チェック|校正|校閲|レビュー|審査)(?:しました|済|完了|いたしました)
    大丈夫|構いません|適合|このまま|良いと思|よく(?:書け|でき)
    """,
)

CRITIQUE = _any_of(
    r"""
    (?:the|this|your) (?:draft|text|copy|wording|tone|opening|ending|intro|piece)
    paragraphs?|sentences?|typos?|(?:rest|everything else)(?: \w+){0,4} (?:unchanged|same|stands)
    too (?:long|short|vague|formal|wordy)|reword\w*|rewrite|revise|rejected|needs (?:work|changes|revision)
    """,
    "段落|文目|行目|冒頭|表現|言い回し|誤字|文体|書き直|差し戻|不合格|要修正|修正(?:して|が必要)|直して"
    "|[前中後]略|以下同|原文のまま|(?:他|それ以外)は.{0,6}(?:まま|変更な)",
)

REQUEST = _any_of(
    r"please|(?:can|could) you|over to you|your (?:task|job|turn)|you (?:are|should|must)",
    "ください|下さい|お願い|ほしい|せよ",
)

CONCLUSION = _any_of(
    r"""
    revised|final(?: \w+)?(?=\W{0,3}:)|(?:second|another) (?:attempt|try)|try again|discard\w*|scrap that
    (?:is|as) (?:\w+ )?the (?:best|strongest|winner)|go(?:ing)? with|I (?:choose|pick|prefer|recommend)
    therefore|(?:conclusion|answer|recommendation|summary|bottom line)(?=\W{0,3}:)|in short
    """,
    "修正版|改訂版|最終[案版稿]|確定版|書き直|採用(?:し|案)|(?:を選び|に決め)ま(?:す|した)|案に(?:し|決)|[が、]最も(?:良|よ|適)|結論|したがって|以上(?:より|から)",
)
"""What came before was an earlier attempt, a rejected option or the way to an answer."""

NOTHING_FOUND = _any_of(
    r"""
    nothing (?:\w+ )?(?:relevant|useful|on|about|matche[sd])|found nothing|none of
    neither|^nothing|irrelevant|unrelated
    no (?:\w+ )?(?:relevant|match\w*|results?|hits?|articles?|information)|(?:not|n't) (?:find|cover|relevant)
    (?:couldn|didn|doesn|don)'t (?:find|cover|answer)
    """,
    "見つかりません|見つから[なず]|見当たりません|該当(?:なし|.{0,12}(?:ありません|なかった))|無関係|関係(?:の|が)?な",
)

NEEDS_THE_TEXT = _any_of(
    r"""
    drafts?|above|attached|proofread|edit|polish|translate|publish|typeset|wording|grammar|typos|word for word
    (?:review|check|send|post|format|print) (?:it|this|my|the)|I(?:'ve| have)? (?:written|wrote|drafted)
    """,
    "上記|先ほど|原稿|下書き|草[案稿]|文面|本文|校[正閲]|推敲|添削|[翻英和]訳|掲載|配信|清書|チェック|レビュー",
)
"""The receiver is to work on the text itself, so a summary will not do."""

POINTS_BACK = _any_of(
    r"""
    this(?! (?:week|month|year))|these|those|them|based on
    (?:the|my|our) (?:\w+ )?(?:results?|findings|notes|research|data|figures|records?|list|details|logs?)
    assess|evaluate|analy[sz]e|summari[sz]e|compare|review|check|I(?:'ve| have)|done|ready|completed?|finished
    """,
    "この|その|これ|それ|結果|取得した|調べた|もとに|基づ|踏まえ|評価|分析|要約|比較|確認|[しきめ]ました",
)
"""The message is about something that the sender has."""

SALUTATION = _any_of(
    r"^\W*(?:dear \w+|(?:hi|hello) \w+(?=,)|subject(?=:))", r"^\W*(?:件名|拝啓|.{1,20}(?:様|各位)\n)"
)
"""A letter follows, in which "I" is its writer and not the agent."""

CHECKER = _any_of(
    r"\w*check(?:er)?|review(?:er)?|validat\w+|verif\w+|linter|approv\w+|moderat\w+|critic|judge|gate|guard|qa",
    "確認|審査|校閲|検証|チェック|レビュー",
)
"""In an agent's name."""
