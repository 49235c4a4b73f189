"""The model's own sentences. They go into replies to customers, so they say nothing of this program."""

from collections.abc import Sequence
from typing import NamedTuple

from research.answers.extractive.kinds import Kind
from research.text.labels import UNANSWERED, voice


class Sentence(NamedTuple):
    english: str
    japanese: str

    def __call__(self, japanese: bool, *values: object) -> str:
        return (self.japanese if japanese else self.english).format(*values)


NOTHING_RELEVANT = Sentence(
    "Nothing relevant was found in the documentation.", "ドキュメントには該当する記述が見つかりませんでした。"
)
UNSURE = Sentence(f"{UNANSWERED} The closest is:", f"{voice(True)(UNANSWERED)}最も近い記述は次のとおりです。")
CLOSEST = Sentence("This may be of some help:", "参考までに、関連する記述を挙げます。")
RELATED = Sentence("Related passages:", "関連する記述：")
IN_ENGLISH = "ドキュメントには次の記述があります（英語の原文）。"
LISTED = Sentence("Yes: {0} is among the valid values of {1}", "はい。{0} は {1} の有効な値に含まれています")
NOT_LISTED = Sentence(
    "No: {0} is not among the valid values of {1}", "いいえ。{0} は {1} の有効な値に含まれていません"
)
SOME_DEPRECATED = Sentence(
    "That list includes deprecated values, so check that this one is still current.",
    "ただし、この一覧には非推奨の値も含まれるため、現在も使えるかはご確認ください。",
)
CANNOT_ANSWER: dict[Kind, Sentence] = {
    "price": Sentence(
        "The documentation consulted gives no prices for this; the service's pricing page or the AWS Pricing "
        "Calculator will, and AWS Support handles questions about a bill.",
        "参照したドキュメントには料金の記載がないため、各サービスの料金ページか AWS Pricing Calculator を、"
        "ご請求については AWS サポートをご利用ください。",
    ),
    "design": Sentence(
        "The documentation consulted gives no design advice on this; the service's developer guide, the AWS "
        "Well-Architected Framework or a solutions architect can.",
        "参照したドキュメントには設計の指針がないため、各サービスの開発者ガイドや AWS Well-Architected "
        "フレームワークをご覧いただくか、ソリューションアーキテクトにご相談ください。",
    ),
    "comparison": Sentence(
        "The documentation consulted does not compare these options; the AWS decision guides and each "
        "service's FAQ do.",
        "参照したドキュメントには比較の記載がないため、"
        "AWS の決定ガイドや各サービスのよくある質問をご覧ください。",
    ),
    "news": Sentence(
        "The sources consulted hold no recent announcement on this, though there may be one; What's New with "
        "AWS lists launches, and an AWS account team can speak about plans.",
        "参照した情報源には最近の発表が見つからなかったため、AWS の最新情報（What's New）をご覧いただくか、"
        "今後の予定については AWS の担当者にお問い合わせください。",
    ),
}

# The review's gaps
LACKS: dict[Kind, Sentence] = {
    "price": Sentence("The current prices.", "現在の料金。"),
    "design": Sentence("Guidance on the design.", "設計についての指針。"),
    "comparison": Sentence("A comparison of the options.", "選択肢の比較。"),
    "news": Sentence("Recent announcements on this.", "この件についての最近の発表。"),
}
NO_SOURCE = Sentence("A source on this subject.", "この件についての資料。")
UNCONFIRMED = Sentence(
    "Whether these passages apply to this case.", "引用した記述がこのケースに当てはまるかどうか。"
)
NOT_MENTIONED = Sentence("The passages do not mention {0}.", "引用には{0}についての記述がありません。")
NOT_UNDERSTOOD = Sentence("The search could not cover {0}.", "{0}は、英語の資料では検索できていません。")
STILL_OPEN = Sentence("Question {0}: {1}", "ご質問 {0}：{1}")


def listed(words: Sequence[str], japanese: bool) -> str:
    if japanese:
        return "".join(f"「{word}」" for word in words)
    *most, last = (f"“{word}”" for word in words)
    return f"{', '.join(most)} or {last}" if most else last
