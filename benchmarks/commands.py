"""What the user waits for at the command line, start-up included."""

import tempfile

from benchmarks.common import DATA, MITDB, UCI, measured_command, report


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        heart = [str(UCI), "--task=next-visit", "--codes=428", "--features=none", f"--out={out}"]
        commands = {
            "--help": ["--help"],
            **{
                f"inspect {folder.name}": ["inspect", str(folder)]
                for folder in sorted((DATA / "ehr").iterdir())
            },
            "inspect mitdb": ["inspect", str(MITDB)],
            "train on UCI, with baselines, stability and report": ["train", *heart],
            "train on UCI, the model and report alone": [
                "train",
                *heart,
                "--baselines=none",
                "--no-check-stability",
            ],
            "predict on UCI": ["predict", out, str(UCI), f"--out={out}/scores.csv"],
        }
        report(
            "Commands",
            [
                {"case": case, **measured_command("-m", "ddl_explore", *words)}
                for case, words in commands.items()
            ],
        )


if __name__ == "__main__":
    main()
