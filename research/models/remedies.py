"""The ways a model call fails, each with its next step. The first row that fits is the cause."""

from dataclasses import dataclass

_DOCTOR = "`research-tui doctor`"
_REFUSALS = "AccessDeniedException ResourceNotFoundException ValidationException 403 404"
"""Bedrock gives the same refusal under different codes."""
_NO_MODEL = "To go on without a model, use --provider extractive."


@dataclass(frozen=True)
class Remedy:
    cause: str
    """A few words, which fit in a countdown. A provider gives its own step under the same words."""
    signs: str
    """Any one will do: names of exception classes, error codes and HTTP statuses, between spaces."""
    step: str
    """May name {model}, {key}, {address} and {profile}."""
    words: str = ""
    """A pattern that the error's text must also hold."""
    transient: bool = False
    refuses_model: bool = False
    """The account may be allowed another."""


def profile_flag(profile: str | None) -> str:
    return f" --profile {profile}" if profile else ""


REMEDIES = (
    # Credentials
    Remedy(
        "no AWS credentials",
        "NoCredentialsError PartialCredentialsError",
        "Run `aws login{profile}` or `aws sso login{profile}`, or set AWS_PROFILE, both access key variables "
        f"or AWS_BEARER_TOKEN_BEDROCK. {_NO_MODEL}",
    ),
    Remedy(
        "the AWS login may not be refreshed",
        "LoginInsufficientPermissions",
        "Allow signin:CreateOAuth2Token for this identity, then run `aws login{profile}`.",
    ),
    Remedy("the AWS login has expired", "LoginError", "Run `aws login{profile}`, then retry."),
    Remedy(
        "the SSO session has expired",
        "TokenRetrievalError SSOError",
        "Run `aws sso login{profile}`, then retry.",
    ),
    Remedy(
        "the API key cannot be sent",
        "BotoCoreError",
        "Give AWS_ENDPOINT_URL an https:// address, or unset AWS_BEARER_TOKEN_BEDROCK.",
        words="Bearer authorization requires",
    ),
    Remedy(
        "the AWS profile gave no credentials",
        "CredentialRetrievalError InvalidConfigError ConfigParseError ProfileNotFound AssumeRole "
        "AssumeRoleWithWebIdentity GetRoleCredentials",
        "Mend the profile until `aws sts get-caller-identity{profile}` works.",
    ),
    Remedy(
        "the AWS credentials have expired",
        "ExpiredTokenException",
        "Renew them, then retry. If they are in environment variables, set those again and restart.",
    ),
    Remedy(
        "the clock is wrong",
        "InvalidSignatureException",
        "Set this computer's clock, then retry.",
        words="Signature (expired|not yet current)",
    ),
    Remedy(
        "the AWS keys were not accepted",
        "UnrecognizedClientException InvalidSignatureException IncompleteSignatureException",
        "Check them with `aws sts get-caller-identity{profile}`, and that this region is enabled.",
    ),
    Remedy(
        "the API key was not accepted",
        "AccessDeniedException",
        "Set AWS_BEARER_TOKEN_BEDROCK to a current key for this region, or unset it, and restart.",
        words="API key|bearer token",
    ),
    Remedy("the API key was not accepted", "401", "Set {key} to a current key, and restart."),
    # Access
    Remedy(
        "Anthropic's use-case form has not been sent",
        _REFUSALS,
        "Send it from the model catalog in the Bedrock console, and retry in 15 minutes.",
        words="use.case (details|form)|FTUFormNotFilled",
        refuses_model=True,
    ),
    Remedy(
        "your organisation's policy forbids the model or its region",
        _REFUSALS,
        "Ask its administrator to allow the model in every region that its inference profile routes to. If "
        "inference_profile under [bedrock] is global, remove it to stay in your geography.",
        words="(service|resource) control policy",
        refuses_model=True,
    ),
    Remedy(
        "your organisation's Private Marketplace lacks the model",
        _REFUSALS,
        "Ask its administrator to approve the model there.",
        words="private marketplace",
        refuses_model=True,
    ),
    Remedy(
        "the account cannot pay for the model",
        _REFUSALS,
        "Add a valid payment method in the AWS Billing console, then retry.",
        words="payment",
        refuses_model=True,
    ),
    Remedy(
        "the subscription to the model is still being made",
        _REFUSALS,
        "Retry in 15 minutes.",
        words="subscription .{0,40}being processed|MPAgreementBeingCreated",
        refuses_model=True,
    ),
    Remedy(
        "the account is not subscribed to the model",
        _REFUSALS,
        "Have an identity with aws-marketplace:Subscribe and aws-marketplace:ViewSubscriptions call it once.",
        words="marketplace",
        refuses_model=True,
    ),
    Remedy(
        "the model is not offered to this account or in its country",
        _REFUSALS,
        "No permission changes that: ask the provider's support, or choose another model with --model.",
        words="not (allowed|available) (from unsupported|for this account)|operation not allowed",
        refuses_model=True,
    ),
    Remedy(
        "the account is out of credit",
        "400 402 429",
        "Add credit or raise the spending limit with the provider.",
        words="insufficient_quota|exceeded your current quota|credit balance|code: 402",
    ),
    Remedy(
        "access was denied",
        "AccessDeniedException 403",
        "Check that {key} may use this model, or choose another with --model.",
        refuses_model=True,
    ),
    # The request
    Remedy(
        "the model needs an inference profile",
        "ValidationException",
        "Put your region's geography (us., us-gov., eu., jp. or au.) before the id, or global. to let calls "
        "be served anywhere in the world.",
        words="on-demand throughput",
    ),
    Remedy(
        "the model is not offered here",
        "ValidationException",
        "Check the id in --model or under [models], and that its prefix (inference_profile under [bedrock]) "
        "covers this region.",
        words="model identifier is invalid",
        refuses_model=True,
    ),
    Remedy(
        "the model was not found",
        "ResourceNotFoundException 404",
        "Check the id in --model or under [models], and {address}.",
        refuses_model=True,
    ),
    Remedy(
        "the input is too long for the model",
        "ContextWindowOverflowException 413",
        "Start a new conversation, or lower budget_characters under [sources].",
    ),
    Remedy(
        "the reply was cut at the output limit",
        "MaxTokensReachedException",
        "Ask a narrower question, or raise max_tokens under [models].",
    ),
    Remedy(
        "the server has tool calls turned off",
        "400 500",
        "Start vLLM with --enable-auto-tool-choice and --tool-call-parser, or llama.cpp with --jinja.",
        words="--enable-auto-tool-choice|--tool-call-parser|--jinja",
    ),
    Remedy(
        "the model cannot call tools",
        "400",
        "Choose one that can with --model.",
        words="(not|n.t) support tool",
    ),
    Remedy(
        "the output limit is above the model's",
        "400",
        "Lower max_tokens under [models].",
        words="max(imum|_completion)?.?tokens",
    ),
    # Load
    Remedy(
        "the quota is spent",
        "ModelThrottledException ServiceQuotaExceededException",
        "Ask for more in the provider's quota settings, or choose another model with --model.",
        words="per day|service quota",
    ),
    Remedy(
        "throttled",
        "ModelThrottledException ThrottlingException 429",
        "Wait a minute and retry, or raise the account's rate limit.",
        transient=True,
    ),
    Remedy(
        "the model does not fit in memory",
        "500",
        "Free some memory, or choose a smaller model with --model.",
        words="more system memory|out of memory",
    ),
    Remedy(
        "the request was refused",
        "ValidationException 400 422",
        f"Start a new conversation. If it persists, run {_DOCTOR}, or choose another model with --model.",
    ),
    Remedy(
        "service error",
        "5xx 408 424 EventStreamError ErrorInStream",
        "Retry in a minute. If it persists, check the provider's status page, or choose another model.",
        transient=True,
    ),
    # The connection
    Remedy(
        "the server's certificate is not trusted",
        "SSLCertVerificationError",
        "Behind a proxy that inspects TLS, point SSL_CERT_FILE at its certificate.",
    ),
    Remedy(
        "nothing is listening there",
        "ConnectionRefusedError",
        "Check {address} and any proxy variables, and that the server is running.",
    ),
    Remedy(
        "no connection",
        "EndpointConnectionError ProxyConnectionError ConnectTimeoutError "
        "ConnectError ConnectTimeout ProxyError",
        f"Check the network, any proxy variables and {{address}}. {_NO_MODEL}",
        transient=True,
    ),
    Remedy(
        "the reply stalled",
        "ReadTimeoutError ReadTimeout WriteTimeout APITimeoutError",
        "Retry. For a slow model, raise timeout_seconds under [models].",
        transient=True,
    ),
    Remedy(
        "connection cut",
        "StreamCutError ProtocolError ConnectionClosedError ResponseStreamingError ChecksumMismatch SSLError "
        "NetworkError APIConnectionError ModelNetworkException ConnectionResetError",
        "Check the network and any proxy or VPN, then retry.",
        transient=True,
    ),
)
