"""Made-up keys of real shapes. They are drawn here, so that no scanner finds one in this repository."""

import random
from base64 import b64encode, urlsafe_b64encode
from string import ascii_letters, ascii_uppercase, digits
from textwrap import fill

BASE62 = ascii_letters + digits
BASE64 = BASE62 + "+/"
BASE64_URL = BASE62 + "-_"


def keys(seed=0):
    """Each is known by its shape alone."""
    chance = random.Random(seed)

    def drawn(size, alphabet=BASE62):
        return "".join(chance.choices(alphabet, k=size))

    def part(text):
        return urlsafe_b64encode(text.encode()).decode().rstrip("=")

    def block(kind, headers=""):
        lines = fill(b64encode(chance.randbytes(400)).decode(), 64)
        return f"-----BEGIN {kind}-----\n{headers}{lines}\n-----END {kind}-----"

    claims = part(f'{{"sub":"{drawn(12)}","iat":1767225600}}')
    encrypted = f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{drawn(32, '0123456789ABCDEF')}\n\n"
    return {
        "aws id": "AKIA" + drawn(16, ascii_uppercase + "234567"),
        "aws temporary id": "ASIA" + drawn(14, ascii_uppercase) + "09",
        "aws secret": drawn(40, BASE64),
        "aws session": "IQoJb3JpZ2luX2Vj" + drawn(400, BASE64) + "==",
        "bedrock": "ABSK" + drawn(128, BASE64),
        "bedrock short-term": "bedrock-api-key-" + part("bedrock.amazonaws.com") + drawn(600, BASE64),
        "anthropic": f"sk-ant-api03-{drawn(93, BASE64_URL)}AA",
        "anthropic oauth": "sk-ant-oat01-" + drawn(60),
        "openai": f"sk-proj-{drawn(74, BASE64_URL)}T3BlbkFJ{drawn(74, BASE64_URL)}",
        "openai-like": "sk-" + drawn(32, "0123456789abcdef"),
        "github": "ghp_" + drawn(36),
        "github longer": "ghs_" + drawn(60),
        "github fine-grained": f"github_pat_{drawn(22)}_{drawn(59)}",
        "gitlab": "glpat-" + drawn(20),
        "google": "AIza" + drawn(35, BASE64_URL),
        "hugging face": "hf_" + drawn(34, ascii_letters),
        "sendgrid": f"SG.{drawn(22)}.{drawn(43)}",
        "slack": f"xoxb-{drawn(12, digits)}-{drawn(13, digits)}-{drawn(24)}",
        "slack webhook": f"https://hooks.slack.com/services/T{drawn(8)}/B{drawn(10)}/{drawn(24)}",
        "stripe": "sk_live_" + drawn(24),
        "jwt": ".".join([part('{"alg":"HS256","typ":"JWT"}'), claims, drawn(43, BASE64_URL)]),
        "private key": block("PRIVATE KEY"),
        "encrypted key": block("RSA PRIVATE KEY", encrypted),
        "ssh key": block("OPENSSH PRIVATE KEY"),
    }


KEYS = keys()
