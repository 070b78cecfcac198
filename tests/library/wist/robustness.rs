//! Input that is deep, long, tangled, mangled, or saved in an odd way.

use airloom::diag::Code;
use airloom::runtime::Store;
use airloom::{Limits, air};

use super::*;

/// Runs on the oracle, on a thread of 256 KiB.
fn on_a_small_stack(text: String) -> Result<String, Code> {
    let engine = &FLOATS.engines[0].1;
    let work = move || {
        let input = Input::wist(Source::new("deep", &text), [HostInput::new("c", Type::Bool)]);
        let (program, mut store) = (engine.compile(input).map_err(|errors| errors[0].code)?, Store::new());
        let instance = store.instantiate(&program, |_, _| None).unwrap();
        Ok(store.run(instance, &mut [true.into()]).unwrap().unwrap().to_string())
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap()
}

#[test]
fn nesting_is_safe_up_to_its_limit_and_refused_past_it() {
    let limit = Limits::default().nesting;
    for (open, close) in [("(", ")"), ("abs(", ")"), ("1**", ""), ("if c ", " else 0"), ("-", "")] {
        let nested = |depth: usize| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(on_a_small_stack(nested(limit)), Ok("1".to_owned()), "{open}");
        assert_eq!(on_a_small_stack(nested(limit + 1)), Err(Code::Limit), "{open}");
    }
    assert_eq!(on_a_small_stack("(".repeat(100_000)), Err(Code::Limit));
}

#[test]
fn long_chains_are_not_nesting() {
    assert_eq!(on_a_small_stack(format!("1{}", "+1".repeat(500_000))), Ok("500001".to_owned()));
    assert_eq!(on_a_small_stack(format!("c{}", " and c or c".repeat(10_000))), Ok("true".to_owned()));
    assert_eq!(on_a_small_stack(format!("{}7", "if not c 1 else ".repeat(10_000))), Ok("7".to_owned()));
    let chain: String = (0..5000).map(|n| format!("fn f{n}() (f{}() + 1)\n", n + 1)).collect();
    assert_eq!(on_a_small_stack(chain + "fn f5000() (0)\nf0()"), Ok("5000".to_owned()));
}

/// The search has a budget that is linear in the code, so passing means that it stayed within it.
#[test]
fn many_variables_across_many_branches_are_checked_in_linear_steps() {
    let each = |line: fn(usize) -> String| (0..5000).map(line).collect::<String>();
    let declared = each(|n| format!("if c (let v{n} = 1; goto @l{n})\nlet v{n} = 2\n@l{n}:\n"));
    let text = declared + &each(|n| format!("if not c (v{n} = 3)\n")) + "0" + &each(|n| format!("+v{n}"));
    assert_eq!(on_a_small_stack(text), Ok("5000".to_owned()));
}

#[test]
fn definite_assignment_agrees_with_a_search_of_all_paths() {
    let (mut random, inputs, mut refused) =
        (fastrand::Rng::with_seed(4), [HostInput::new("c", Type::Bool)], 0);
    for _ in 0..3000 {
        // Each line may assign or read, and then goes on, branches or jumps. The `let` that is skipped declares `x`.
        let count = random.usize(2..12);
        let lines: Vec<_> =
            (0..count).map(|_| (random.u8(..5), random.u8(..4), random.usize(..count))).collect();
        let mut text = "goto @l0; let x = 0\n".to_owned();
        for (index, &(action, exit, target)) in lines.iter().enumerate() {
            let action = ["x = 1", "x = 1", "let y = x", "", ""][action as usize];
            let jump = ["", "if c goto @l", "if c goto @l", "goto @l"][exit as usize];
            text += &format!(
                "@l{index}: {action}; {jump}{}\n",
                if exit == 0 { String::new() } else { target.to_string() }
            );
        }
        let (mut seen, mut work, mut is_wrong) = (vec![false; count], vec![0], false);
        while let Some(index) = work.pop() {
            if index < count && !std::mem::replace(&mut seen[index], true) && lines[index].0 > 1 {
                let (action, exit, target) = lines[index];
                is_wrong |= action == 2;
                work.extend(
                    (exit != 0).then_some(target).into_iter().chain((exit != 3).then_some(index + 1)),
                );
            }
        }
        let found = lower(&text, &Environment::new(&FLOATS.dialect).inputs(&inputs))
            .err()
            .map(|errors| errors[0].code);
        assert_eq!(found, is_wrong.then_some(Code::Unassigned), "{text}");
        refused += usize::from(is_wrong);
    }
    assert!((500..2500).contains(&refused), "{refused}");
}

/// Programs of any shape, most of them wrong. `$` stands for a further part.
fn tangle(random: &mut fastrand::Rng, depth: u32) -> String {
    const LEAVES: &str = "1|2.5|x|x|c|c|true|y|\"s\"|()|(goto @a)|(break)|(continue)|(x = 1)|f(x)|(return)";
    const SHAPES: &str = "$ + $|$ < $|$ and $|($ or $)|not $|-$|($)|($; $)|(if c $ else $)|(if $ ($))|(let y = $)|\
        (x += $)|(while c ($))|(while true ($))|(for ($) (c) ($) ($))|(@a: $)|(return $)|max($, $)|f($)|($; x)|($; c)";
    let choices: Vec<&str> =
        if depth == 0 || random.u8(..4) == 0 { LEAVES } else { SHAPES }.split('|').collect();
    let mut parts = choices[random.usize(..choices.len())].split('$');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| text + &tangle(random, depth - 1) + part)
}

#[test]
fn any_text_gives_valid_air_or_errors_with_positions() {
    let inputs = [HostInput::new("x", Type::I32).mutable(), HostInput::new("c", Type::Bool)];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(7), 0);
    for round in 0..20_000 {
        let (mut text, part) = (String::new(), tangle(&mut random, 3));
        text +=
            &if random.bool() { format!("fn f(n) ({part})\nf(1)") } else { format!("fn f(n) (n)\n{part}") };
        if round % 3 == 0 {
            let at = random.usize(..text.len());
            let end = text.len().min(at + random.usize(..3));
            text.replace_range(
                at..end,
                random
                    .choice([
                        "", "(", ")", "\n", ";", ",", ".", "=", "\"", "\\", "@", "é", "\u{2212}", "%",
                        " else ",
                    ])
                    .unwrap(),
            );
        }
        let dialect = if random.bool() { &FLOATS.dialect } else { &TYPED.dialect };
        match lower(&text, &Environment::new(dialect).inputs(&inputs).keep_variables()) {
            Ok(lowered) => {
                let verified =
                    air::verify(lowered.module).unwrap_or_else(|errors| panic!("{text}\n{errors}"));
                assert!(verified.warnings().is_empty(), "{text}");
                accepted += 1;
            }
            Err(errors) => {
                assert!(errors.has_errors() && errors.iter().all(|error| error.span.is_some()), "{text}")
            }
        }
    }
    assert!(accepted > 2000, "{accepted}");
}

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let text = "// Preis für 価格\nlet größe = 4 /* м */\n\n  + 1\nif größe > 2 (größe * 2)\nelse (0)\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    let saved = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace(' ', "\t"),
        text.trim().into(),
    ];
    for bytes in
        saved.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
    {
        assert_eq!(FLOATS.run(Source::decode("saved", &bytes).unwrap().text(), &[]), "10");
    }
}

#[test]
fn bytes_that_are_no_text_are_refused_with_the_cause() {
    let cases: [(&[u8], &str); 6] = [
        (b"1\n+ \xe9", "is not UTF-8: line 2 holds the byte 0xe9"),
        (b"1\0+\0\xe9\0", "holds NUL bytes"),
        (b"\xff\xfe\0\x001\0\0\0", "holds NUL bytes"),
        (b"\xff\xfe1\0+", "is not valid UTF-16"),
        (b"\xff\xfe\0\xd81\0", "is not valid UTF-16"),
        (b"\xfe\xff\xdc\0", "is not valid UTF-16"),
    ];
    for (bytes, cause) in cases {
        let message = Source::decode("saved", bytes).unwrap_err().message;
        assert!(message.contains(cause), "{bytes:?}: {message}");
    }
}

#[test]
fn large_ids_stay_apart_from_literals() {
    FLOATS.check(
        "
        id == 9007199254740993 ==> true
        id == 9007199254740992 ==> false
        i64(id) == id ==> true
        (9007199254740992) < id ==> true
        id > -1 and id > 0.5 and id < 99999999999999999999 ==> true
        ",
        &[("id", Value::I64((1 << 53) + 1))],
    );
}

#[test]
fn unfinished_text_is_told_from_wrong_text() {
    let is_unfinished = |text: &str| wist::is_unfinished(&text.into(), &Environment::new(&FLOATS.dialect));
    for text in ["1 +", "(1 + * 2", "1 /* (", "if true then 1", "let x =", "fn f(x)", "while true"] {
        assert!(is_unfinished(text), "{text}");
    }
    for text in ["", "1", "1 // (", "\"(\"", "1 + * 2", "1 2 +", ")", "\"open", "if true (1)"] {
        assert!(!is_unfinished(text), "{text}");
    }
}

#[test]
fn look_alikes_are_named() {
    for (text, cause) in [
        ("1\u{a0}+ 2", "no-break space"),
        ("3 \u{2212} 2", "typographic minus"),
        ("\u{201c}a\u{201d} == \"a\"", "typographic quote"),
        ("\"a\u{201d}", "typographic quote"),
        ("2·3", "multiplication sign"),
        ("let ab = 1; a\u{200d}b", "invisible character"),
        ("2 * 1,5", "decimal comma"),
        ("(1,5)", "decimal comma"),
        ("abs(1,5)", "decimal comma"),
        ("1 000", "separate thousands"),
        ("if (2 > 1,5) (1) else (2)", "decimal comma"),
        ("if(2>0,1,2)", "if c then a else b"),
        ("IF(2 > 0, 1, 2)", "if c then a else b"),
        ("true AND false", "write `and`"),
        ("Let x = 1", "write `let`"),
        ("1 <> 2", "`!=`"),
        ("=1+2", "without `=`"),
        ("log(2)", "ln, log10"),
    ] {
        let errors = lower(text, &Environment::new(&FLOATS.dialect)).unwrap_err().to_string();
        assert!(errors.contains(cause), "{text}: {errors}");
    }
}
