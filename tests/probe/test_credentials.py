"""What botocore signs with is redacted, wherever it came from."""

import json
import subprocess
import sys

from tests.support.bedrock import BedrockServer
from tests.support.scripted import Reply, calls

SECRET = "9f8e7d"


def holders_of_a_secret(home):
    return [path for path in home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_a_profiles_keys_are_redacted_though_the_session_is_older_than_strands(
    project, python, home, tmp_path
):
    keys = f"aws_access_key_id=id-{SECRET}\naws_secret_access_key=key-{SECRET}\naws_session_token=t-{SECRET}"
    (tmp_path / "aws-credentials").write_text(f"[work]\n{keys}\n")
    early = "import boto3\nkeys = boto3.Session(profile_name='work').get_credentials()\n"
    source = "from tests.support.scripted_model import lead\n"
    source += "lead(lambda: f'{keys.access_key} {keys.secret_key} {keys.token}')('Go.')"

    project.record([python, project.write("app.py", source, prelude=early)])

    [call] = project.runs()[0].state().tool_calls
    assert (call.finished.result, holders_of_a_secret(home)) == ("[redacted] [redacted] [redacted]", [])


def test_refreshed_keys_are_redacted_and_we_cause_no_refresh(project, python, home, tmp_path, monkeypatch):
    """They are always about to expire, so each reading of them runs the credential process again."""
    issuer = f"""
        import datetime, json, os
        open("issued", "a").write(".")
        number = os.path.getsize("issued")
        expiry = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=50)
        keys = dict.fromkeys(["AccessKeyId", "SecretAccessKey", "SessionToken"], f"issue-{{number}}-{SECRET}")
        print(json.dumps(keys | {{"Version": 1, "Expiration": expiry.isoformat()}}))
    """
    process = f"{sys.executable} -I -S {project.write('issuer.py', issuer, prelude='')}"
    (tmp_path / "aws-config").write_text(f"[default]\nregion=us-east-1\ncredential_process={process}\n")
    source = """
        import boto3
        from strands.models import BedrockModel
        session = boto3.Session()

        @tool
        def whoami() -> str:
            '''Who.'''
            return session.get_credentials().secret_key

        Agent(model=BedrockModel(boto_session=session), tools=[whoami])("Who?")
        print(os.path.getsize("issued"), file=sys.stderr)
        os.remove("issued")
    """
    with BedrockServer(lambda it: calls("whoami") if len(it.messages) == 1 else Reply(it.text)) as bedrock:
        monkeypatch.setenv("AWS_ENDPOINT_URL", bedrock.url)
        program = project.warm_script(source, python)
        alone = subprocess.run(program, capture_output=True, text=True)
        watched = project.record(program)

    issued = [int(done.stderr.split()[0]) for done in (alone, watched)]
    assert issued[0] == issued[1] > 2
    assert SECRET in json.dumps(bedrock.requests[-1].body)
    [call] = project.runs()[0].state().tool_calls
    assert (call.finished.result, holders_of_a_secret(home)) == ("[redacted]", [])
