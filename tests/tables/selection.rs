//! Every selection rule fires, and agrees with the oracle.

use airloom::backend::{Options, Processor};
use airloom::catalog::{Constant, Intrinsic, IntrinsicInfo, OperandKind, Regions, Role, Type, TypeSpec};
use airloom::diag::Source;

use crate::batch::{Batch, Operand, is_chosen, signature};
use crate::common::configurations::verified;
use crate::common::values::{core_edges, list, parse, push, sampled_product, settling};

/// The words of the slot that a pattern's pointers point to.
const BUFFER_WORDS: usize = 8;

/// A selection rule's pattern, on its way to stack code.
struct Pattern<'a, C> {
    /// What stands for each of its constants in turn.
    constants: C,
    variables: Vec<(&'a str, Type)>,
    /// Whether its results can be held against the oracle's, on arguments that the test makes up.
    is_comparable: bool,
}

impl<'a, C: Iterator<Item = &'static str>> Pattern<'a, C> {
    fn literal(&mut self, text: &'a str, ty: Type) -> &'a str {
        let Some(number) = text.starts_with('#').then(|| self.constants.next().unwrap()) else { return text };
        let place = CONSTANTS.iter().position(|&it| it == number);
        place.filter(|_| ty == Type::V128).map_or(number, |place| SHUFFLES[place])
    }

    /// The code that computes a part of the pattern, and the results of its operation.
    fn code(&mut self, text: &'a str, wanted: Type) -> (String, Vec<Type>) {
        let Some((head, operands)) = text.strip_suffix(')').and_then(|rest| rest.split_once('(')) else {
            if !text.starts_with(char::is_alphabetic) {
                return (push(wanted, self.literal(text, wanted)), Vec::new());
            }
            self.variables.extend((!self.variables.contains(&(text, wanted))).then_some((text, wanted)));
            let index = self.variables.iter().position(|variable| variable.0 == text).unwrap();
            return (format!("local.get p{index}"), Vec::new());
        };
        let (name, any) =
            head.split_once(':').map_or((head, Type::I64), |(name, ty)| (name, Type::from_name(ty).unwrap()));
        let intrinsic = Intrinsic::named(name).unwrap();
        let (info, (params, results)) = (intrinsic.info(), signature(intrinsic, any));
        let mut depth = 0;
        let operands = operands.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let operands = Vec::from_iter(operands.map(str::trim).filter(|text| !text.is_empty()));
        let (immediates, operands) = operands.split_at(operands.len() - params.len());
        let immediate = |text| Constant::parse(Type::I32, text).unwrap().bits();
        let immediates = list(immediates.iter().map(|text| immediate(self.literal(text, Type::I32))));
        let mut code = Vec::from_iter(operands.iter().zip(&params).map(|(text, &ty)| self.code(text, ty).0));
        self.aim_addresses(info, &params, &mut code);
        code.push(match info.operands {
            [] | [OperandKind::Number, ..] => format!("{name} {immediates}"),
            [kind, ..] => format!("{name} {kind}_{any}"),
        });
        (code.join(" | ") + &settling(info), results)
    }

    /// Adds to the code of a row's operands, so that its accesses land near or in the memory or the slot.
    fn aim_addresses(&mut self, info: &IntrinsicInfo, params: &[Type], code: &mut [String]) {
        let touched = info.effects.reads.with(info.effects.writes);
        match info.role {
            Role::Load(access) | Role::Store(access) if access.sandboxed => {
                code[0] += " | push i32 0x100ff | i32.and"
            }
            // Only what was stored is a `func`.
            Role::Load(_) if info.results == [TypeSpec::Fixed(Type::Func)] => {
                code[0] += " | drop | addr buffer | dup | push func null | func.store"
            }
            Role::Load(_) | Role::Store(_) => code[0] += " | drop | addr buffer",
            // Of all addresses, only null is surely that of a string.
            _ if info.results == [TypeSpec::Fixed(Type::Str)] && params == [Type::Ptr] => {
                code[0] += " | drop | push ptr null"
            }
            // Only examples can say what such a row may be given. Without any, an integer is kept to what could be
            // a length or index within the slot.
            _ if touched.overlaps(Regions::RAW) => {
                self.is_comparable &= info.examples.is_empty();
                for (code, &ty) in code.iter_mut().zip(params) {
                    match ty {
                        Type::Ptr => *code += " | drop | addr buffer",
                        Type::I32 | Type::I64 => {
                            *code += &format!(" | push {ty} {} | {ty}.and", BUFFER_WORDS - 1)
                        }
                        _ => {}
                    }
                }
            }
            _ => self.is_comparable &= !touched.overlaps(Regions::HOST),
        }
    }
}

/// The ways to use what a pattern's code leaves, each with its results.
fn uses(code: &str, results: &[Type]) -> Vec<(String, Vec<Type>)> {
    let (mut fill, mut read) = (String::new(), String::new());
    let words = if code.contains("addr buffer") { BUFFER_WORDS } else { 0 };
    for word in 0..words {
        let address = format!("addr buffer | push i64 {} | ptr.add", 8 * word);
        fill += &format!(
            "{address} | push i64 {} | i64.store | ",
            0x8081_8283_8485_8688u64.rotate_left(word as u32)
        );
        read += &format!(" | {address} | i64.load");
    }
    let code = format!("slot buffer: {} align 16 | {fill}{code}", 8 * BUFFER_WORDS);
    let mut uses = vec![(format!("{code}{read}"), [results, &vec![Type::I64; words]].concat())];
    let Some((&last, others)) = results.split_last() else { return uses };
    let mut add = |end: &str, ty| uses.push((format!("{code} | {end}"), [others, &[ty]].concat()));
    // Widening emits nothing, so it shows whether the rule has left zeros above its result.
    if last == Type::I32 {
        add("i64.extend_i32_u", Type::I64);
    } else if last == Type::Bool {
        add("i32.from_bool | i64.extend_i32_u", Type::I64);
        add("jmp_if yes | push i32 0 | ret | yes: | push i32 1", Type::I32);
    }
    uses
}

/// What stands for a pattern's constants; past the fourth, only where it has a guard.
const CONSTANTS: [&str; 12] = ["0", "3", "40", "200", "1", "2", "8", "32", "64", "255", "-1", "-8"];

/// What stands for a constant vector in the place of each of those.
const SHUFFLES: [&str; CONSTANTS.len()] = [
    "0",
    "{i8 3 16 200 31 32 15 7}",
    "{i8 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20}",
    "{i8 12 13 14 15 0 1 2 3 8 9 10 11 8 9 10 11}",
    "{i8 4 5 6 7 12 13 14 15 16 17 18 19 24 25 26 27}",
    "{i8 28 29 30 31 16 17 18 19 8 9 10 11 4 5 6 7}",
    "{i8 0 1 18 19 20 21 6 7 8 9 26 27 12 13 30 31}",
    "{i8 0 17 2 19 4 21 6 23 8 25 10 27 12 29 14 31}",
    "{i8 1 2 3 4 0 1 2 3 8 9 10 11 8 9 10 11}",
    "{i8 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32}",
    "{i8 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31}",
    "-1",
];

/// What stands for several constants that must suit each other, as a shift and its mask do.
const FIELDS_OF_BITS: [[&str; 3]; 7] = [
    ["3", "255", "0"],
    ["28", "255", "0"],
    ["0xf8", "3", "0"],
    ["3", "0xf8", "0"],
    ["3", "8", "0"],
    ["3", "0", "0"],
    ["-0xf9", "3", "0xf8"],
];

/// Builds each rule's own pattern, as a value and as a branch. Unoptimized, it reaches the selector as written.
#[test]
fn every_selection_rule_fires_and_agrees_with_the_oracle() {
    let mut declarations = "memory heap: 1\ntable table_func: func 2\n".to_owned();
    for ty in Type::ALL {
        declarations += &format!("extern binding_{ty}: {ty}\n");
        declarations.extend((*ty != Type::Str).then(|| format!("global global_{ty}: {ty}\n")));
    }
    let (mut batch, mut cases) = (Batch::default(), Vec::new());
    let rules = || Processor::HOST.selection_rules().filter(|rule| is_chosen(rule.0));
    for (rule, _) in rules() {
        let pattern =
            rule.split_once(": ").unwrap().1.split(" =>").next().unwrap().split(" if ").next().unwrap();
        let count = if rule.contains(" if ") {
            CONSTANTS.len()
        } else if pattern.contains('#') {
            4
        } else {
            1
        };
        // Several constants are tried alike, and then apart.
        let strides: &[usize] = if pattern.matches('#').count() > 1 { &[0, 5] } else { &[0] };
        let spread = |(first, stride): (usize, usize)| {
            [0, 1, 2].map(|index| CONSTANTS[(first + index * stride) % CONSTANTS.len()])
        };
        let spreads =
            (0..count).flat_map(|first| strides.iter().map(move |&stride| (first, stride))).map(spread);
        for constants in spreads.chain(FIELDS_OF_BITS.into_iter().filter(|_| strides.len() > 1)) {
            let constants = constants.into_iter().cycle();
            let mut built = Pattern { constants, variables: Vec::new(), is_comparable: true };
            let (code, results) = built.code(pattern, Type::I64);
            let operands: Vec<Operand> = built.variables.iter().map(|variable| (variable.1, None)).collect();
            let values = |&(_, ty): &(_, Type)| core_edges(ty).iter().map(|text| parse(ty, text)).collect();
            let lists = sampled_product(built.variables.iter().map(values), 512);
            for (code, results) in uses(&code, &results) {
                let function = batch.add(&operands, &code, &results);
                cases.extend(built.is_comparable.then(|| (function, lists.clone())));
            }
        }
    }
    let mut all = batch.instantiate(&declarations);
    all.iter_mut().for_each(|it| {
        it.session.memory().iter_mut().zip(0u32..).for_each(|(byte, at)| *byte = (at * 200 % 251) as u8)
    });
    let Some((oracle, others)) = all.split_first_mut() else { return };
    for (function, lists) in &cases {
        for arguments in lists {
            let expected = oracle.call(*function, arguments);
            others.iter_mut().for_each(|other| other.expect(*function, arguments, &expected));
        }
        let memory = oracle.session.memory();
        assert!(
            others.iter_mut().all(|other| other.session.memory() == memory),
            "memory differs after {}",
            batch.0[*function]
        );
    }
    // The rules for a baseline processor fire only there, and some patterns survive only at -O0.
    let mut options = Options::default();
    (options.optimize, options.baseline, options.verify_each) = (false, true, true);
    Processor::HOST
        .mir(&verified(&Source::new("batch.air", &(batch.0.concat() + &declarations))).unwrap(), &options)
        .unwrap();
    let unused: Vec<_> = rules().filter(|rule| !rule.1).map(|rule| rule.0).collect();
    assert!(
        unused.is_empty() || !all.iter().any(|it| it.configuration.name == "native -O0"),
        "never fired: {unused:#?}\nIf a guard refuses each of {CONSTANTS:?}, add one that it takes to tests/tables/selection.rs."
    );
}
