#!/usr/bin/env python3
"""Times Airloom's native backend against Cranelift, interleaved, and checks every output.

Usage: compare.py AIRLOOM WORKLOAD_DIR [ROUNDS], where workloads/build.sh has filled the directory.
"""
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

PEER = Path(__file__).parent / "workloads" / "peer.py"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True)


def airloom(binary, module):
    done = run(binary, "run", "--stats", module)
    return json.loads(done.stderr.splitlines()[-1]) | {"stdout": done.stdout}


def cranelift(_, module):
    return json.loads(run(sys.executable, PEER, module).stdout)


def main():
    binary, folder, *rest = sys.argv[1:]
    ratios = []
    print("| Workload | Compile, over Cranelift's | Run, over Cranelift's |\n|---|---|---|")
    for module in sorted(Path(folder).glob("*.wasm")):
        samples = {airloom: [], cranelift: []}
        for _ in range(int(rest[0]) if rest else 5):
            for measure, results in samples.items():
                results.append(measure(binary, module))
                if results[-1]["stdout"] != module.with_suffix(".expected").read_text():
                    sys.exit(f"{measure.__name__} prints the wrong output for {module}")
        best = lambda measure, key: min(result[key] for result in samples[measure])
        ratios.append([best(airloom, key) / best(cranelift, key) for key in ("compile_s", "run_s")])
        print("| {} | {:.2f} | {:.2f} |".format(module.stem, *ratios[-1]), flush=True)
    print("| Geometric mean | {:.2f} | {:.2f} |".format(*map(geometric_mean, zip(*ratios))))


if __name__ == "__main__":
    main()
