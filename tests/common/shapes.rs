//! Programs that grow in one way each, for the growth benchmark and for the tests that check its programs.
//!
//! Each has one input, the i64 `x`, so that nothing folds away, and ends quickly when it is a small positive number.

use airloom::diag::Source;
use airloom::engine::Input;
use airloom::runtime::{Item, Program, Store};
use airloom::{HostInput, air, catalog::Type};

#[derive(Clone, Copy)]
enum Language {
    /// The body of a function of `x` that gives `a`. `|` ends a line, and what follows `@` stands outside it.
    Air,
    Wist,
    /// The body of such a function. What follows `@` stands outside it.
    Wasm,
}

pub struct Shape {
    pub name: &'static str,
    language: Language,
    /// About how many AIR instructions each repetition adds.
    step: usize,
    text: fn(usize) -> String,
}

fn each(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

fn back(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).rev().map(part).collect()
}

/// Four instructions that jump on a comparison of `a`.
fn if_equal(number: usize, label: String) -> String {
    format!("local.get a|push i64 {number}|i64.eq|jmp_if {label}|")
}

/// Four instructions that assign a value which no other `number` gives.
fn assign(local: String, number: usize) -> String {
    format!("local.get x|push i64 {number}|i64.xor|local.set {local}|")
}

/// Declares `v0`, `v1` and so on, and adds them to `a` in four instructions each.
fn sum(count: usize) -> String {
    each(count, |i| format!("local v{i}: i64|local.get a|local.get v{i}|i64.add|local.set a|"))
}

fn switch(count: usize) -> String {
    format!("local.get x|i32.wrap_i64|switch [{}c0] c0|", each(count, |i| format!("c{i}, ")))
}

/// Four instructions.
const STEP: &str = "local.get a|local.get x|i64.add|local.set a|";
/// Seven instructions that count down `n`, which starts at 0, and jump while it is above -3. The label follows.
const AGAIN: &str = "local.get n|push i64 1|i64.sub|local.tee n|push i64 -3|i64.gt_s|jmp_if";

const fn air(name: &'static str, step: usize, text: fn(usize) -> String) -> Shape {
    Shape { name, language: Language::Air, step, text }
}

const fn wist(name: &'static str, step: usize, text: fn(usize) -> String) -> Shape {
    Shape { name, language: Language::Wist, step, text }
}

const fn wasm(name: &'static str, step: usize, text: fn(usize) -> String) -> Shape {
    Shape { name, language: Language::Wasm, step, text }
}

pub const SHAPES: &[Shape] = &[
    air("straight line", 6, |n| {
        each(n, |i| format!("local.get a|push i64 {i}|i64.xor|local.get x|i64.mul|local.set a|"))
    }),
    air("straight line, all values live", 8, |n| each(n, |i| assign(format!("v{i}"), i)) + &sum(n)),
    air("chain of jumps", 6, |n| {
        each(n, |i| format!("local.get a|push i64 1|i64.add|local.set a|jmp l{i}|l{i}:|"))
    }),
    air("chain of branches", 11, |n| {
        let arm = "local.get a|local.get x|i64.rem_u|push i64 7|i64.add|local.set a";
        each(n, |i| if_equal(i, format!("l{i}")) + &format!("{arm}|l{i}:|"))
    }),
    air("chain of loops", 12, |n| each(n, |i| format!("l{i}:|{STEP}{AGAIN} l{i}|"))),
    air("branches to one exit", 8, |n| each(n, |i| if_equal(i, "end".into()) + STEP) + "end:|"),
    air("branches to scattered exits", 13, |n| {
        each(n, |i| if_equal(i, format!("l{}", i * 7919 % n)) + STEP) + &each(n, |i| format!("l{i}:|{STEP}"))
    }),
    air("loop nest", 12, |n| each(n, |i| format!("l{i}:|{STEP}")) + &back(n, |i| format!("{AGAIN} l{i}|"))),
    air("loop nest, a counter each", 9, |n| {
        let next = |i| format!("local.get v{i}|push i64 1|i64.add|local.tee v{i}|i64.eqz|jmp_if l{i}|");
        each(n, |i| format!("local v{i}: i64|local.get x|local.set v{i}|l{i}:|")) + &back(n, next)
    }),
    air("loop nest that carries every local", 16, |n| {
        let body = each(n, |i| format!("local.get v{i}|local.get x|i64.add|local.set v{i}|"));
        each(n, |i| format!("l{i}:|nop|")) + &body + &back(n, |i| format!("{AGAIN} l{i}|")) + &sum(n)
    }),
    air("locals live across blocks", 17, |n| {
        let blocks = each(n, |i| if_equal(i, format!("l{i}")) + &format!("{STEP}l{i}:|"));
        each(n, |i| assign(format!("v{i}"), i)) + &blocks + &sum(n)
    }),
    air("locals assigned across a loop", 17, |n| {
        let add = |i| format!("local.get v{i}|local.get x|i64.add|local.set v{i}|l{i}:|");
        let blocks = each(n, |i| if_equal(i, format!("l{i}")) + &add(i) + STEP);
        format!("top:|{blocks}{AGAIN} top|") + &sum(n)
    }),
    air("locals assigned in nested branches", 14, |n| {
        each(n, |i| if_equal(i, format!("l{i}")) + &assign(format!("v{i}"), i))
            + &back(n, |i| format!("l{i}:|nop|"))
            + &sum(n)
    }),
    air("stack values live across loops", 12, |n| {
        each(n, |i| format!("local.get x|push i64 {i}|i64.xor|"))
            + &each(n, |i| format!("l{i}:|{AGAIN} l{i}|"))
            + &format!("local.get a|{}local.set a|", "i64.add|".repeat(n))
    }),
    air("stack values discarded by many exits", 11, |n| {
        let exit = |i| format!("local.get x|push i64 {i}|i64.ne|jmp_if l{i}|slide 0 {n}|jmp end|l{i}:|");
        each(n, |i| format!("local.get x|push i64 {i}|i64.xor|"))
            + &each(n, exit)
            + &format!("local.get a|{}local.set a|end:|", "i64.add|".repeat(n))
    }),
    air("switch", 7, |n| {
        switch(n) + &each(n, |i| format!("c{i}:|{}jmp end|", assign("a".into(), i))) + "end:|"
    }),
    air("switch that falls through", 6, |n| switch(n) + &each(n, |i| format!("c{i}:|{STEP}"))),
    air("switch in a loop", 7, |n| {
        let cases = each(n, |i| format!("c{i}:|{}jmp top|", assign("a".into(), i)));
        format!("top:|{AGAIN} go|jmp end|go:|{}{cases}end:|", switch(n))
    }),
    air("switch, a local each", 11, |n| {
        switch(n) + &each(n, |i| format!("c{i}:|{}jmp end|", assign(format!("v{i}"), i))) + "end:|" + &sum(n)
    }),
    air("irreducible ladder", 12, |n| {
        let rung = |i: usize| format!("l{i}:|{STEP}{AGAIN} l{}|", i.saturating_sub(1));
        if_equal(0, format!("l{}", n - 1)) + &each(n, rung)
    }),
    air("loop nest with many side entries", 16, |n| {
        let entries = each(n, |i| if_equal(i + 2, "inner".into()));
        let heads = each(n, |i| format!("l{i}:|{STEP}"));
        // The search for loops takes the highest successor first, and so meets the nest by its headers.
        if_equal(1, "l0".into())
            + &entries
            + "jmp inner|"
            + &heads
            + "inner:|"
            + &back(n, |i| format!("{AGAIN} l{i}|"))
    }),
    air("irreducible loops, a local each", 25, |n| {
        let one = |i| {
            if_equal(i, format!("m{i}"))
                + &format!("l{i}:|{}m{i}:|{STEP}{AGAIN} l{i}|", assign(format!("v{i}"), i))
        };
        each(n, one) + &sum(n)
    }),
    air("counted loops over memory", 17, |n| {
        let one = |i| {
            format!(
                "push i32 0|local.set at|l{i}:|local.get at|local.get at|memory.i32.load 64|push i32 {i}|i32.add|memory.i32.store 0
                local.get at|push i32 4|i32.add|local.tee at|push i32 128|i32.lt_u|jmp_if l{i}|"
            )
        };
        format!("local at: i32|{}push i32 0|memory.i64.load 0|local.set a|@memory heap: 1", each(n, one))
    }),
    air("calls", 6, |n| {
        let calls = "local.get x|local.get a|call g|local.get x|call g|local.set a|".repeat(n);
        calls + "@fn g(p: i64, q: i64) -> i64 {|slot kept: 8|local.get p|local.get q|i64.sub|}"
    }),
    air("calls that are inlined", 4, |n| {
        "local.get x|local.get a|call g|local.set a|".repeat(n)
            + "@fn g(p: i64, q: i64) -> i64 {|local.get p|local.get q|i64.mul|push i64 1|i64.add|}"
    }),
    air("calls with all results live", 7, |n| {
        each(n, |i| format!("push i64 {i}|call g|local.set v{i}|"))
            + &sum(n)
            + "@fn g(p: i64) -> i64 {|slot kept: 8|local.get p|}"
    }),
    air("calls with wide signatures", 134, |n| {
        let (params, results) = (each(32, |i| format!("p{i}: i64, ")), "i64, ".repeat(32));
        let reversed = back(32, |i| format!("local.get p{i}|"));
        let call = format!("{}call g|{}local.set a|", "local.get a|".repeat(32), "i64.sub|".repeat(31));
        format!("{call}{STEP}").repeat(n)
            + &format!("@fn g({params}) -> ({results}) {{|slot kept: 8|{reversed}}}")
    }),
    air("slides of a deep stack", 70, |n| {
        let slide =
            |i| format!("local.get x|push i64 {i}|i64.xor|slide 32 1|{}l{i}:|", if_equal(i, format!("l{i}")));
        "local.get x|".repeat(32) + &each(n, slide) + &"i64.sub|".repeat(31) + "local.set a|"
    }),
    air("functions", 10, |n| {
        let body = |i| format!("local.get p|push i64 {i}|i64.rem_u|local.get p|i64.add|ret");
        each(n, |i| format!("local.get a|call g{i}|local.set a|"))
            + "@"
            + &each(n, |i| format!("fn g{i}(p: i64) -> i64 {{|slot kept: 8|{}|}}|", body(i + 1)))
    }),
    wist("Wist: sum", 2, |n| format!("x{}", " + x".repeat(n))),
    wist("Wist: variables and branches", 17, |n| {
        each(n, |i| format!("let v{i} = x + {i}\n"))
            + &each(n, |i| format!("if x > {i} (v{i} = 3)\n"))
            + "0"
            + &each(n, |i| format!(" + v{i}"))
    }),
    wist("Wist: irreducible ladder", 15, |n| {
        let rung = |i: usize| format!("@l{i}: n += 1; if n < 3 goto @l{}\n", i.saturating_sub(1));
        format!("let n = 0\nif x == 0 goto @l{}\n{}n", n - 1, each(n, rung))
    }),
    wist("Wist: functions", 8, |n| {
        each(n, |i| format!("fn g{i}(p) (p * {i} + 1)\n")) + "0" + &each(n, |i| format!(" + g{i}(x)"))
    }),
    wasm("Wasm: switch", 7, |n| {
        let table = format!("local.get $x i32.wrap_i64 br_table {} 0 ", each(n, |i| format!("{i} ")));
        let case = |i| format!("end local.get $x i64.const {i} i64.xor local.set $a br {} ", n - 1 - i);
        "block ".repeat(n + 1) + &table + &each(n, case) + "end"
    }),
    wasm("Wasm: loop nest", 10, |n| {
        "loop ".repeat(n) + &"local.get $a i64.const 1 i64.add local.tee $a i64.eqz br_if 0 end ".repeat(n)
    }),
    wasm("Wasm: switch to wide blocks", 110, |n| {
        let table = format!("local.get $x i32.wrap_i64 br_table {} 0 ", each(n, |i| format!("{i} ")));
        let blocks = "block (type $wide) ".repeat(n) + &"local.get $x ".repeat(33);
        let (ends, sum) = ("end i64.const 1 i64.add ".repeat(n), "i64.sub ".repeat(31));
        format!("{blocks}{table}{ends}{sum} local.set $a @(type $wide (func (result {})))", "i64 ".repeat(32))
    }),
    wasm("Wasm: functions", 8, |n| {
        let function =
            |i| format!("(func $g{i} (param i64) (result i64) (i64.rem_u (local.get 0) (i64.const {i})))");
        each(n, |i| format!("local.get $a call $g{} local.set $a ", i + 1))
            + "@"
            + &each(n, |i| function(i + 1))
    }),
];

impl Shape {
    /// Makes inputs of about this many instructions. AIR is parsed and Wasm assembled beforehand.
    pub fn inputs(&self, instructions: usize) -> Box<dyn Fn() -> Input + Sync> {
        let text = (self.text)((instructions / self.step).max(2));
        let (body, rest) = text.split_once('@').unwrap_or((&text, ""));
        match self.language {
            Language::Air => {
                let head =
                    "extern x: i64|extern.get x|call f|fn f(x: i64) -> i64 {|local a: i64|local n: i64";
                let text = format!("{head}|local.get x|local.set a|{body}local.get a|}}|{rest}");
                let module = air::parse(&Source::new(self.name, &text.replace('|', "\n"))).unwrap();
                Box::new(move || module.clone().into())
            }
            Language::Wist => {
                let source = Source::new(self.name, &text);
                Box::new(move || Input::wist(source.clone(), [HostInput::new("x", Type::I64)]))
            }
            Language::Wasm => {
                let head = "(func (export \"f\") (param $x i64) (result i64) (local $a i64) local.get $x local.set $a";
                let source = Source::new(self.name, &format!("{head} {body} local.get $a) {rest}"));
                let bytes = airloom::front::wasm::assemble(&source, &Default::default()).unwrap();
                Box::new(move || Input::wasm(bytes.clone()))
            }
        }
    }
}

/// The result of a shape's program, as text.
#[allow(dead_code, reason = "the growth benchmark shares this file, and only compiles")]
pub fn run(program: &Program, x: i64) -> String {
    let mut store = Store::new();
    let instance = store.instantiate(program, |_, _| None).unwrap();
    match store.export(instance, "f") {
        Some(Item::Func(f)) => store.call(f, &[x.into()]).unwrap()[0].to_string(),
        _ => store.run(instance, &mut [x.into()]).unwrap().unwrap().to_string(),
    }
}
