//! Programs whose frames take every shape.

use std::fmt::Write;

use fastrand::Rng;

pub const FUNCTIONS: usize = 8;

/// Exports `top(i64) -> i64`, which reaches a chain of functions by calls and tail calls, direct or not. They differ
/// in their arguments, slots, allocations, exits and the values that they keep across a call. The last runs `innermost`.
pub fn chain(seed: u64, innermost: &str) -> String {
    let (mut rng, mut text) = (Rng::with_seed(seed), String::new());
    let mut counts = [1; FUNCTIONS + 1];
    counts[1..].fill_with(|| [1, 2, 6, 7, 9, 14][rng.usize(..6)]);
    for (index, &count) in counts.iter().enumerate() {
        let params = Vec::from_iter((0..count).map(|it| format!("p{it}: i64"))).join(", ");
        let name = if index == 0 { "export fn top".to_owned() } else { format!("fn f{index}") };
        _ = write!(text, "{name}({params}) -> i64 {{|");
        if let size @ 1.. = [0, 0, 0, 16, 200, 2000, 9000, 30_000][rng.usize(..8)] {
            _ = write!(text, "slot room: {size}|addr room|local.get p0|i64.store|");
        }
        if rng.usize(..4) == 0 {
            _ = write!(text, "push i64 {}|stack.alloc|local.get p0|i64.store|", [24, 9000][rng.usize(..2)]);
        }
        // Early exits, which an argument of 1 to `FUNCTIONS` takes.
        _ = write!(
            text,
            "local.get p0|push i64 {index}|i64.eq|jmp_if_not on|local.get p{}|ret|on:|",
            count - 1
        );
        let Some(&passed) = counts.get(index + 1) else {
            _ = write!(text, "{innermost}|}}|");
            break;
        };
        let is_tail = rng.usize(..3) == 0;
        let kept = if is_tail { 0 } else { rng.usize(..9) };
        (0..kept).for_each(|it| _ = write!(text, "local.get p{}|push i64 {}|i64.div_u|", it % count, it + 3));
        (0..passed).for_each(|it| _ = write!(text, "local.get p{}|", it % count));
        let (call, callee) = (if is_tail { "tail_call" } else { "call" }, index + 1);
        _ = match rng.bool() {
            true => write!(text, "{call} f{callee}|"),
            false => write!(
                text,
                "func.ref f{callee}|{call}_indirect ({}) -> i64|",
                vec!["i64"; passed].join(", ")
            ),
        };
        _ = write!(text, "{}}}|", "i64.xor|".repeat(kept));
    }
    text.replace('|', "\n")
}

/// As [`chain`], but the last function throws, and `top` catches.
pub fn throwing_chain(seed: u64) -> String {
    let chain = chain(seed, "local.get p0|throw stop").replace("export fn top", "fn f0");
    let top =
        "export fn top(n: i64) -> i64 {|local.get n|call f0|catch handler|ret|handler:|exn.values stop|}";
    format!("tag stop(i64)\n{chain}{}", top.replace('|', "\n"))
}
