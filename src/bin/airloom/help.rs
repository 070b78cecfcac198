//! What `--help` shows beyond the options' own comments.

use clap::Command;

/// Each command, the shared options that it has no use for, and examples that work in `docs/examples`.
const COMMANDS: [(&str, &[&str], &[&str]); 8] = [
    (
        "run",
        &[],
        &[
            "airloom run gcd.air",
            "airloom run shipping.wist --set weight=12.5 --set country:str=SE --fuel 1000",
            "airloom run invoice.wist --input invoice.json --dialect business",
            "echo 'push i32 42' | airloom run - --backend interpreter --stats",
        ],
    ),
    (
        "eval",
        &[],
        &[
            "airloom eval 'price * 1.25' --set price=80",
            "airloom eval 'user.name' --lines requests.jsonl --schema request.schema.json",
            "airloom eval 'count / 2' --set count:i32=7 --dialect pricing-restricted",
        ],
    ),
    (
        "check",
        &["library", "perf_map", "gdb"],
        &["airloom check shipping.wist --set weight:f64 --set country:str --json"],
    ),
    (
        "emit",
        &["library", "perf_map", "gdb"],
        &["airloom emit gcd.air --stage asm", "airloom emit gcd.air --stage ssa --route"],
    ),
    (
        "build",
        &["backend", "library", "perf_map", "gdb"],
        &[
            "airloom build gcd.air -o gcd",
            "airloom build gcd.air --object -o gcd.o",
            "airloom build gcd.air --target cil -o gcd.dll",
        ],
    ),
    (
        "wast",
        &["dialect", "fuel", "library", "route", "set"],
        &["airloom wast add.wast --backend interpreter"],
    ),
    ("repl", &[], &["airloom repl --set price=80"]),
    ("completions", &[], &["airloom completions bash > airloom.bash"]),
];

const STATUS: &str = "Exit status: 0 success, 1 input rejected, 2 usage, 3 trap; a WASI program or an exported `main` gives its own.";

pub fn with_examples(command: Command) -> Command {
    let listed = |examples: &[&str]| format!("Examples:\n  {}", examples.join("\n  "));
    let firsts: Vec<&str> = COMMANDS.iter().filter_map(|(.., examples)| examples.first().copied()).collect();
    let command = command.after_help(format!("{}\n\n{STATUS}", listed(&firsts)));
    COMMANDS.iter().fold(command, |command, &(name, unused, examples)| {
        command.mut_subcommand(name, |command| {
            let command =
                unused.iter().fold(command, |command, id| command.mut_arg(id, |arg| arg.hide(true)));
            command.after_help(listed(examples))
        })
    })
}
