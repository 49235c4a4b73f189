"""The sentences that stand around an answer, and their Japanese. Events keep the English."""

import re
from collections.abc import Callable
from functools import cache

Voice = Callable[[str], str]

OPEN = "This question is still open: no source was found that answers it."
QUOTATIONS = "These are quotations, chosen by rule with no language model."
FOR_MORE = "With a network, and a model (AWS credentials or `--provider`), more questions can be answered."
NO_RESEARCH = "No research was done for this reply."
NOT_REVIEWED = "This is a quick answer, which was not reviewed."
UNANSWERED = "No passage was found that clearly answers this."
NOT_SETTLED = "One search did not settle it."
SCOPE = "Citations, links and figures were matched against the retrieved text. The claims were not checked."
UNCHECKED = "The text below is unfinished and was not checked."
UNSEARCHED = "The sources could not be consulted, so this rests on no source."
NEEDS_MODEL = "None of their tools searches for a phrase alone, so using them takes a language model."
ASK_AGAIN = "Ask again once they are back."
NO_SOURCE = "Nothing relevant was found, so this rests on no source."
UNCITED = "It cites none of the sources that were found."
TOOL_CALL = "The model printed a tool call in place of an answer."
REPLY_PARTIAL = "Please note: this answer is incomplete or could not be fully confirmed."
REPLY_MARKS = "What is marked ⚠ could not be confirmed in the sources."
REPLY_UNAVAILABLE = "Some sources could not be consulted."
REPLY_NO_RESEARCH = "This was not checked against any source."
REPLY_NOTHING = "No answer has been found yet."

# `{}` stands for a value, and `{n}` for a count with its noun, of which Japanese keeps the number.
_JAPANESE = {
    OPEN: "このご質問は未回答です。根拠となる資料が見つかりませんでした。",
    QUOTATIONS: "言語モデルは使わず、規則で選んだ原文の引用です。",
    FOR_MORE: (
        "ネットワークとモデル（AWS 認証情報または `--provider`）があれば、より多くの質問に答えられます。"
    ),
    NO_RESEARCH: "この返答のための調査は行っていません。",
    NOT_REVIEWED: "これは簡易回答で、レビューは行っていません。",
    UNANSWERED: "明確な回答となる記述は見つかりませんでした。",
    NOT_SETTLED: "一度の検索では確認できませんでした。",
    SCOPE: "引用番号、リンク、数値は取得した本文と照合済みです。内容の正しさは確認していません。",
    UNCHECKED: "以下は書きかけで、確認していません。",
    UNSEARCHED: "資料を参照できなかったため、根拠となる出典がありません。",
    NEEDS_MODEL: "語句だけで検索できるツールがないため、言語モデルが必要です。",
    ASK_AGAIN: "復旧後にもう一度お尋ねください。",
    NO_SOURCE: "関連する資料が見つからず、根拠となる出典がありません。",
    UNCITED: "見つかった出典を一つも引用していません。",
    TOOL_CALL: "モデルが回答の代わりにツール呼び出しを出力しました。",
    REPLY_PARTIAL: "ご注意：この回答は不完全であるか、一部を確認できていません。",
    REPLY_MARKS: "⚠ の付いた箇所は出典で確認できませんでした。",
    REPLY_UNAVAILABLE: "一部の資料は参照できませんでした。",
    REPLY_NO_RESEARCH: "この内容は資料と照合していません。",
    REPLY_NOTHING: "回答はまだ見つかっていません。",
    "**Partial answer.**": "**不完全な回答です。**",
    "**Failed.**": "**失敗しました。**",
    "**Stopped.**": "**停止しました。**",
    "**Interrupted.** The program ended before this run did.": (
        "**中断されました。** 実行の途中でプログラムが終了しました。"
    ),
    "**Still running** in another process.": "別のプロセスで**実行中**です。",
    "**Unavailable:**": "**利用できなかった情報源：**",
    "Open gaps:": "未確認の点：",
    "Not confirmed:": "確認できていない記述：",
    "Sources": "出典",
    "What was found": "見つかった資料",
    "As of {}.": "{} 時点の情報です。",
    "⚠ unverified": "⚠ 未確認",
    "⚠ (unverified link)": "⚠ (未確認のリンク)",
    "⚠ (not in the source)": "⚠ (出典にない数値)",
    "You stopped the run.": "実行を停止しました。",
    "No answer was written.": "回答は書かれませんでした。",
    "{n} led to no retrieved source; see the ⚠ marks.": (
        "取得した出典に対応しない引用が {} 件あります（⚠ の箇所）。"
    ),
    "{n} could not be found in the sources cited; see the ⚠ marks.": (
        "出典にない数値が {} 件あります（⚠ の箇所）。"
    ),
    "A small model put {n} in its own words; compare the sources.": (
        "小さなモデルが言い換えた文が {} 件あります。出典と照らし合わせてください。"
    ),
    "Questions left open: {}.": "未回答のご質問：{}。",
    "Review scored {}, under {}, and the last round found nothing new.": (
        "レビューは {} 点で、合格点の {} に届かず、再調査でも新しい資料はありませんでした。"
    ),
    "Review scored {}, under {}, after the limit of {n} (limits.rounds).": (
        "レビューは {} 点で、合格点の {} に届かないまま、上限の {} 回（limits.rounds）に達しました。"
    ),
    "Review scored {}, under {}.": "レビューは {} 点で、合格点の {} に届きませんでした。",
    "The run ended before {} saw it.": "{} が確認する前に実行が終わりました。",
    "{} gave no score, even after a reminder, so this has not passed review.": (
        "{} が点数を付けなかったため、レビューを通過していません。"
    ),
    "Stopped at the limit of {} (limits.{}). Raise it in the config file.": (
        "上限の {}（limits.{}）に達したため停止しました。設定ファイルで引き上げられます。"
    ),
}


def voice(japanese: bool) -> Voice:
    """For our own sentences only. One with no translation, such as a provider's error, stays as it is."""
    return _in_japanese if japanese else str


def _in_japanese(text: str) -> str:
    for english, japanese in _JAPANESE.items():
        for match in reversed(list(_pattern(english).finditer(text))):
            text = text[: match.start()] + japanese.format(*match.groups()) + text[match.end() :]
    return text.replace("。 ", "。")


@cache
def _pattern(english: str) -> re.Pattern[str]:
    pattern = re.escape(english).replace(r"\{n\}", r"([\d,]+) \w+")
    pattern = re.sub(r"^\\\{\\\}", r"(\\S{1,100})", pattern).replace(r"\{\}", r"([^.()]{1,100}?)")
    # A heading is translated only when it stands alone, since a server's message may hold the word.
    return re.compile(f"^{pattern}$" if english[-1].isalpha() else pattern)
