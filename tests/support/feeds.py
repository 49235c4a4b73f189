"""A stand-in for a news feed, in the shape of AWS What's New. The announcements are made up."""

from datetime import UTC, datetime
from email.utils import format_datetime
from xml.sax.saxutils import escape

from tests.support.web import WebServer

LOGIN_PAGE = "<!DOCTYPE html><html><head><title>Sign in</title></head><body><form></form></body></html>"
NEWS = "https://aws.amazon.com/about-aws/whats-new/2026/12"
ANNOUNCEMENTS = [
    {
        "title": "Amazon SQS raises the throughput quota for FIFO queues",
        "url": f"{NEWS}/sqs-fifo-throughput/",
        "date": "2026-12-18",
        "text": "FIFO queues in high throughput mode now take 90,000 messages per second.",
    },
    {
        "title": "AWS Lambda adds a runtime for Python 3.15",
        "url": f"{NEWS}/lambda-python-315/",
        "date": "2026-12-15",
        "text": "You can now write Lambda functions in Python 3.15, in all Regions.",
    },
    {
        "title": "Amazon S3 adds conditional copies",
        "url": f"{NEWS}/s3-conditional-copies/",
        "date": "2026-12-09",
        "text": "S3 can now check that an object is unchanged before it copies the object.",
    },
    {
        "title": "Amazon EBS doubles the throughput of gp3 volumes",
        "url": f"{NEWS}/ebs-gp3-throughput/",
        "date": "2026-12-04",
        "text": "A gp3 volume can now be provisioned with 4,000 MiB per second.",
    },
]


def rss(announcements=ANNOUNCEMENTS):
    """A feed of dicts with `title`, `url`, `date` and `text`. Descriptions are entity-escaped HTML."""
    items = "".join(
        f"<item><title>{escape(each['title'])}</title><link>{escape(each['url'])}</link>"
        f"<pubDate>{format_datetime(datetime.fromisoformat(each['date']).replace(tzinfo=UTC))}</pubDate>"
        f"<description>{escape('<p>' + escape(each['text']) + '</p>')}</description>"
        f"<category>{escape(each.get('category', ''))}</category></item>"
        for each in announcements
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>'
        f'<rss version="2.0"><channel><title>Recent Announcements</title>{items}</channel></rss>'
    )


class FeedServer(WebServer):
    """Set `fault` to "hang", "stall" (in mid-body), "login" or an HTTP status; None mends it."""

    path = "/feed/"

    def __init__(self, body=None, content_type="application/rss+xml", fault=None):
        super().__init__()
        self.body = rss() if body is None else body
        self.content_type = content_type
        self.fault = fault
        self.headers = {}
        self.requests = []
        """The path of each request."""

    def respond(self, request):
        self.requests.append(request.path)
        if self.fault == "hang":
            self.hang()
        elif self.fault == "stall":
            request.reply(200, "<rss>", self.content_type, {"Content-Length": 1000})
            self.hang()
        elif self.fault == "login":
            request.reply(200, LOGIN_PAGE, "text/html")
        elif self.fault:
            request.reply(self.fault, "Sorry", "text/plain")
        elif not request.path.startswith(self.path):
            request.reply(301, headers={"Location": self.path})
        else:
            request.reply(200, self.body, self.content_type, self.headers)
