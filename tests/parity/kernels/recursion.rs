//! A function that calls itself last, under a handler, and throws at some depths.

use fastrand::Rng;

use super::pick;

pub fn program(random: &mut Rng) -> String {
    let mut throw = |label: &str| {
        let (depth, tag) = (random.u8(..9), pick(random, &["mine", "mine", "mine", "other"]));
        let how = if random.u8(..6) > 0 { format!("throw {tag}") } else { format!("call throw_{tag}") };
        format!("local.get n|push i32 {depth}|i32.ne|jmp_if {label}|local.get n|{how}|{label}:|")
    };
    let [early, late] = ["first", "second"].map(&mut throw);
    let combine = pick(random, &["add", "xor", "mul", "sub", ""]);
    let (operand, combined) = match combine {
        "" => ("", String::new()),
        _ => ("local.get n|push i32 7|i32.or|", format!("i32.{combine}|")),
    };
    let kept = usize::from(!combine.is_empty());
    let on_entry = pick(random, &["", "", "", "global.get runs|push i32 1|i32.add|global.set runs|"]);
    let caught = pick(
        random,
        &[
            "",
            "",
            "push i32 3|i32.mul|",
            "local.get n|i32.add|",
            "dup|call note|",
            "dup|global.set runs|",
            "ret|",
            "throw other|",
        ],
    );
    let call = |depth| {
        format!(
            "push i32 {depth}|call work|catch escaped{depth}|call note|jmp after{depth}|escaped{depth}:|exn.is mine|call decide|after{depth}:|global.get runs|call note|"
        )
    };
    let calls: String = (0..8).map(call).collect();
    format!(
        "global runs: i32 = 0|tag mine(i32)|tag other(i32)|import fn note(i32)|import fn decide(bool)
        fn throw_mine(n: i32) {{|local.get n|throw mine|}}|fn throw_other(n: i32) {{|local.get n|throw other|}}
        fn work(n: i32) -> i32 {{|{early}local.get n|i32.eqz|jmp_if_not deeper|push i32 5|ret|deeper:|{late}{operand}
        local.get n|push i32 1|i32.sub|call work|catch handler {kept}|join:|{combined}ret
        handler:|{on_entry}dup|exn.is mine|jmp_if known|rethrow|known:|exn.values mine|{caught}jmp join|}}|{calls}"
    )
}
