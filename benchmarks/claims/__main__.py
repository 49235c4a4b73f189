"""Has a model judge labelled claims as the checker: python -m benchmarks.claims MODEL [--provider NAME]

Half of the claims are wrong, and all are model-labelled. Tune on `--half tuning` only. Exits 1 when a target
is missed.
"""

import argparse
import asyncio
import sys

import botocore

from benchmarks.claims.cases import HALVES, load
from benchmarks.claims.scoring import Result, judged, summary
from benchmarks.targets import MISSED, report
from research.config.errors import UsageError
from research.config.settings import load_settings
from research.models.failures import brief
from research.models.providers import Models


async def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.claims", description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--provider", default="ollama", help="ollama by default")
    parser.add_argument("--half", choices=HALVES, default="held-out", help="held-out by default")
    parser.add_argument("--show", action="store_true", help="print each verdict as it comes")
    arguments = parser.parse_args(argv)
    try:
        models = Models(load_settings(provider=arguments.provider, model=arguments.model))
    except UsageError as error:
        parser.error(str(error))
    if models.info.quotes_only:
        parser.error("This provider has no language model. Give another --provider.")

    half = load(arguments.half)
    results: list[Result] = []
    for answer in half.answers:
        if changed := [passage.at for passage in answer.passages if passage.has_changed]:
            why = f"{', '.join(changed)} changed between botocore {half.botocore} and {botocore.__version__}"
            report(f"{len(answer.claims)} claims left out", f"{why}, so their labels may not hold", met=False)
            continue
        try:
            async for result in judged(answer, models):
                results.append(result)
                if arguments.show:
                    print(result, flush=True)
        except Exception as error:
            report("stopped", f"{arguments.model} could not be asked ({brief(error)}): {error}", met=False)
            return 1
    for line in summary(results):
        report(*line)
    return int(bool(MISSED))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
