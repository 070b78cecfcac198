//! What `--help` shows beyond the options' own comments.

use clap::Command;

struct Help {
    command: &'static str,
    /// The shared options that it has no use for.
    hidden: &'static [&'static str],
    /// They work in `docs/examples`.
    examples: &'static [&'static str],
}

const COMMANDS: [Help; 8] = [
    Help {
        command: "run",
        hidden: &[],
        examples: &[
            "airloom run gcd.air",
            "airloom run shipping.wist --set weight=12.5 --set country:str=SE --fuel 1000",
            "airloom run invoice.wist --input invoice.json --dialect business",
            "echo 'push i32 42' | airloom run - --backend interpreter --stats",
        ],
    },
    Help {
        command: "eval",
        hidden: &[],
        examples: &[
            "airloom eval 'price * 1.25' --set price=80",
            "airloom eval 'user.name' --lines requests.jsonl --schema request.schema.json",
            "airloom eval 'count / 2' --set count:i32=7 --dialect pricing-restricted",
        ],
    },
    Help {
        command: "check",
        hidden: &["library", "perf_map", "gdb"],
        examples: &["airloom check shipping.wist --set weight:f64 --set country:str --json"],
    },
    Help {
        command: "emit",
        hidden: &["library", "perf_map", "gdb"],
        examples: &["airloom emit gcd.air --stage asm", "airloom emit gcd.air --stage ssa --route"],
    },
    Help {
        command: "build",
        hidden: &["backend", "library", "perf_map", "gdb"],
        examples: &[
            "airloom build gcd.air -o gcd",
            "airloom build gcd.air --object -o gcd.o",
            "airloom build gcd.air --target cil -o gcd.dll",
        ],
    },
    Help {
        command: "wast",
        hidden: &["dialect", "fuel", "library", "route", "set"],
        examples: &["airloom wast add.wast --backend interpreter"],
    },
    Help { command: "repl", hidden: &[], examples: &["airloom repl --set price=80"] },
    Help { command: "completions", hidden: &[], examples: &["airloom completions bash > airloom.bash"] },
];

const STATUS: &str = "Exit status: 0 success, 1 input rejected, 2 usage, 3 trap; a WASI program or an exported `main` gives its own.";

pub fn with_examples(mut command: Command) -> Command {
    let listed = |examples: &[&str]| format!("Examples:\n  {}", examples.join("\n  "));
    for help in &COMMANDS {
        command = command.mut_subcommand(help.command, |mut command| {
            for option in help.hidden {
                command = command.mut_arg(option, |arg| arg.hide(true));
            }
            command.after_help(listed(help.examples))
        });
    }
    command.after_help(format!("{}\n\n{STATUS}", listed(&COMMANDS.map(|help| help.examples[0]))))
}
