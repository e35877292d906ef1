"""Every agent's bundle in `Recommender`, in ONNX Runtime alone and over HTTP, beside eager torch."""

from tests.benchmarks.serving import CONNECTIONS, Trial

from .bench import heading, row


def latency(timing):
    return f"{timing.median_ms:.2f} / {timing.p99_ms:.2f}"


def report(bench):
    seconds, count = bench.size(tiny=(0.05, 20), cpu=(1, 1000))
    bundles = {
        stage.removeprefix("export."): bundle for stage, bundle in bench.stages.items() if "export." in stage
    }
    note = (
        "On the CPU, with 50 history rows and 500 candidates. Latencies are median / p99 in ms. "
        "Eager torch is handed ready tensors, so it skips the parsing that `Recommender` does. "
        f"HTTP has logging on and {CONNECTIONS} connections; its rates are per second of the server's CPU."
    )
    in_process = "`Recommender`", "Eager torch", "Times faster", "ONNX alone", "No candidates"
    heading("Serving", note, "Agent", *in_process, "HTTP requests/s", "HTTP", "Empty endpoint, requests/s")
    for name, bundle in bundles.items():
        trial = Trial(bundle, seconds, count)
        ours, eager = trial.recommending(), trial.eager(bench.stages[f"train.{name}"])
        cells = [latency(ours), latency(eager), f"{eager.median_ms / ours.median_ms:.1f}"]
        cells += [latency(trial.graph()), latency(trial.without_candidates())]
        with trial.server() as post:
            served, empty = post("/v1/recommend", 2 * seconds), post("/empty", seconds / 2)
        row(name, *cells, f"{served.rate:,.0f}", latency(served), f"{empty.rate:,.0f}")
