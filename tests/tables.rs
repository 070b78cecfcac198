//! Tests generated from the tables' descriptors, so that a new row is tested with no edit here.

mod common;

use std::io::Write;
use std::sync::LazyLock;

use airloom::backend::{Backend, Native, Options};
use airloom::catalog::{Access, Constant, Intrinsic, Opcode, OperandKind, Role, TrapKind, Type, TypeSpec};
use airloom::diag::{Source, did_you_mean};
use airloom::runtime::{Func, Value};
use common::configurations::{CONFIGURATIONS, Configuration, verified};
use common::cores::on_all_cores;
use common::session::{Outcome, Session};
use common::values::{core_edges, edges, list, parse, product, push, sampled_product};

/// A type, and a literal if the operand is a constant.
type Operand<'a> = (Type, Option<&'a str>);

/// Whether the code or rule is to be tested: `AIRLOOM_ROW` keeps only those that name its row.
fn is_chosen(text: &str) -> bool {
    static ROW: LazyLock<Option<String>> = LazyLock::new(|| {
        let row = std::env::var("AIRLOOM_ROW").ok().filter(|row| row != "all")?;
        let shuffles = Opcode::ALL.iter().filter(|it| it.shuffle().is_some()).map(|it| it.name());
        let names = Vec::from_iter(shuffles.chain(Intrinsic::built_in().map(Intrinsic::name)));
        if !names.contains(&&*row) {
            let hint = did_you_mean(&row, names).unwrap_or("an expansion is tested by a run file".to_owned());
            // A panic would be repeated by every test, and the harness would keep what `eprintln!` writes.
            _ = writeln!(std::io::stderr(), "AIRLOOM_ROW: no intrinsic or shuffle is called `{row}`; {hint}");
            std::process::exit(2);
        }
        Some(row)
    });
    ROW.as_ref().is_none_or(|row| text.split([' ', '\n', '(', ':']).any(|word| word == row))
}

/// Many small functions in one module.
#[derive(Default)]
struct Batch(Vec<String>);

impl Batch {
    /// Adds a function and returns its index. It pushes its operands, of which those with no literal are
    /// parameters, and goes on with `code`, whose instructions are separated by `|`.
    fn add(&mut self, operands: &[Operand], code: &str, results: &[Type]) -> usize {
        let (mut params, mut body) = (Vec::new(), String::new());
        for (index, &(ty, literal)) in operands.iter().enumerate() {
            params.extend(literal.is_none().then(|| format!("p{index}: {ty}")));
            body += &literal.map_or(format!("local.get p{index}"), |literal| push(ty, literal));
            body += "\n  ";
        }
        let (index, code) = (self.0.len(), code.replace(" | ", "\n  "));
        self.0.push(format!(
            "export fn f{index}({}) -> ({}) {{\n  {body}{code}\n}}\n",
            list(params),
            list(results)
        ));
        index
    }

    /// Each case is a function, its arguments and its outcome.
    fn expect_all(&self, cases: &[(usize, Vec<Value>, Outcome)]) {
        assert!(!cases.is_empty());
        for mut running in self.instantiate("") {
            cases
                .iter()
                .for_each(|(function, arguments, expected)| running.expect(*function, arguments, expected));
        }
    }

    /// Instantiates the module on each configuration that supports it, the oracle first; on none if it is not chosen.
    fn instantiate(&self, declarations: &str) -> Vec<Running<'_>> {
        self.instantiate_on(|_| true, declarations)
    }

    fn instantiate_on(&self, is_wanted: fn(&Configuration) -> bool, declarations: &str) -> Vec<Running<'_>> {
        if !self.0.iter().any(|function| is_chosen(function)) {
            return Vec::new();
        }
        let source = Source::new("batch.air", &(self.0.concat() + declarations));
        let module = verified(&source).unwrap();
        let supported = CONFIGURATIONS.iter().filter(|it| is_wanted(it) && it.supports(&module));
        let start = |configuration: &'static Configuration| {
            let program = configuration.compile(&module, &source);
            let session =
                Session::new(program.unwrap_or_else(|error| panic!("{}: {error}", configuration.name)));
            let session = session.unwrap();
            let functions = session.functions().map(|function| function.1).collect();
            Running { batch: self, configuration, session, functions }
        };
        supported.map(start).collect()
    }
}

struct Running<'a> {
    batch: &'a Batch,
    configuration: &'static Configuration,
    session: Session,
    functions: Vec<Func>,
}

impl Running<'_> {
    fn call(&mut self, function: usize, arguments: &[Value]) -> Outcome {
        self.session.call(self.functions[function], arguments)
    }

    #[track_caller]
    fn expect(&mut self, function: usize, arguments: &[Value], expected: &Outcome) {
        let (found, name, text) =
            (self.call(function, arguments), &self.configuration.name, &self.batch.0[function]);
        let rules = || {
            let applies = |rule: &&str| {
                let root = rule.split_once(": ").unwrap().1.split(['(', ':']).next().unwrap();
                name.starts_with("native") && text.split_whitespace().any(|word| word == root)
            };
            let rules = Native::selection_rules().map(|rule| rule.0).filter(applies);
            String::from_iter(rules.map(|rule| format!("selected, perhaps, by {rule}\n")))
        };
        assert!(
            found == *expected,
            "{name} gives {found}, not {expected}, for ({}) in\n{text}{}",
            list(arguments),
            rules()
        );
    }
}

/// Every choice of which operands are constants, and the arguments that the others need.
fn mixes<'a>(operands: &[(Type, &'a str)]) -> Vec<(Vec<Operand<'a>>, Vec<Value>)> {
    let choices = product(operands.iter().map(|&(ty, literal)| vec![(ty, None), (ty, Some(literal))]));
    let arguments = |mix: &[Operand]| {
        let at_run_time = operands.iter().zip(mix).filter(|(_, choice)| choice.1.is_none());
        at_run_time.map(|(&(ty, literal), _)| parse(ty, literal)).collect()
    };
    choices.into_iter().map(|mix| (mix.clone(), arguments(&mix))).collect()
}

/// The parameter and result types of an intrinsic, with `any` standing for the given type.
fn signature(intrinsic: Intrinsic, any: Type) -> (Vec<Type>, Vec<Type>) {
    let info = intrinsic.info();
    (
        info.params.iter().map(|slot| slot.or(any)).collect(),
        info.results.iter().map(|slot| slot.or(any)).collect(),
    )
}

#[test]
fn every_example_holds() {
    for intrinsic in Intrinsic::built_in() {
        let (info, (params, results)) = (intrinsic.info(), signature(intrinsic, Type::I64));
        assert!(info.eval.is_none() || !info.examples.is_empty(), "`{}` has no example", info.name);
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for example in info.examples {
            let operands: Vec<_> = params.iter().copied().zip(example.arguments.iter().copied()).collect();
            let expected = Outcome(
                example
                    .outcome
                    .map(|texts| results.iter().zip(texts).map(|(&ty, text)| parse(ty, text)).collect()),
            );
            let code = format!("{} {}", info.name, list(example.immediates));
            for (mix, arguments) in mixes(&operands) {
                cases.push((batch.add(&mix, &code, &results), arguments, expected.clone()));
            }
        }
        for mut running in batch.instantiate("") {
            for (function, arguments, expected) in &cases {
                let (found, name) = (running.call(*function, arguments), info.name);
                let is_oracle = running.configuration.name == CONFIGURATIONS[0].name;
                assert!(
                    !is_oracle || found == *expected,
                    "an example of `{name}` says that ({}) gives {expected}, but its `eval` gives {found}",
                    list(arguments)
                );
                running.expect(*function, arguments, expected);
            }
        }
    }
}

/// What follows a `bool` to use it in each way that a backend may fuse with the instruction that made it.
const USES_OF_A_CONDITION: [(&str, Type); 6] = [
    ("jmp_if yes | push i32 3 | ret | yes: | push i32 5", Type::I32),
    ("bool.not | jmp_if_not yes | push i32 3 | ret | yes: | push i32 5", Type::I32),
    ("local c: bool | local.set c | push i64 5 | push i64 3 | local.get c | select", Type::I64),
    ("local c: bool | bool.not | local.set c | push f64 5 | push f64 3 | local.get c | select", Type::F64),
    ("bool.not", Type::Bool),
    ("i32.from_bool", Type::I32),
];

/// Whether edge values are tried on it. Unless `AIRLOOM_ROW` names a row or is `all`, that is only where a lone
/// operation has an implementation of its own, which takes less than half the time.
fn takes_edges(configuration: &Configuration) -> bool {
    !configuration.is_rearrangement || std::env::var_os("AIRLOOM_ROW").is_some()
}

/// Holds the configurations to the oracle on `code`, with operands of these types.
///
/// One operand at a time ranges over all its edges while the others keep to the core ones. `thorough` lets
/// constants range so too, and not only arguments.
fn agree_on_edges(params: &[Type], code: &str, results: &[Type], thorough: bool) {
    let (mut batch, mut cases) = (Batch::default(), Vec::new());
    // Every case of two operands fits; more operands get a sample.
    let budget =
        if std::env::var_os("AIRLOOM_ROW").is_some_and(|row| row == "all") { 1 << 17 } else { 1 << 12 };
    let most = (budget >> params.len()) / params.len().max(1) + 1;
    let mut functions = std::collections::HashMap::new();
    for is_constant in product(params.iter().map(|_| vec![false, true])) {
        let all_constant = !is_constant.contains(&false);
        let may_range =
            |index: usize| !is_constant[index] || thorough && (!all_constant || params.len() == 1);
        let literals = |wide: usize| {
            let ranges = move |index| index == wide && may_range(index);
            sampled_product(
                params
                    .iter()
                    .enumerate()
                    .map(|(at, &ty)| if ranges(at) { edges(ty) } else { core_edges(ty) }),
                most,
            )
        };
        let mut rows: Vec<_> = (0..params.len().max(1)).flat_map(literals).collect();
        if params.len() == 2 && params[0] == params[1] && may_range(0) && may_range(1) {
            rows.extend(edges(params[0]).into_iter().map(|literal| vec![literal; 2]));
        }
        rows.sort_unstable();
        rows.dedup();
        for row in rows.into_iter().filter(|_| thorough || !all_constant) {
            let operands = || params.iter().zip(&row).zip(&is_constant);
            let mix: Vec<_> = operands().map(|((&ty, &text), fixed)| (ty, fixed.then_some(text))).collect();
            let arguments: Vec<_> =
                operands().filter(|it| !it.1).map(|((&ty, text), _)| parse(ty, text)).collect();
            cases.push((
                *functions.entry(mix).or_insert_with_key(|mix| batch.add(mix, code, results)),
                arguments,
            ));
        }
    }
    let mut all = batch.instantiate_on(takes_edges, "");
    let Some((oracle, others)) = all.split_first_mut() else { return };
    for (function, arguments) in cases {
        let expected = oracle.call(function, &arguments);
        others.iter_mut().for_each(|running| running.expect(function, &arguments, &expected));
    }
}

fn eval_rows() -> impl Iterator<Item = (&'static str, Vec<Type>, Vec<Type>)> {
    Intrinsic::built_in().filter(|it| it.info().eval.is_some() && is_chosen(it.name())).map(|intrinsic| {
        let (params, results) = signature(intrinsic, Type::I64);
        (intrinsic.name(), params, results)
    })
}

#[test]
fn every_eval_agrees_on_edge_values() {
    on_all_cores(eval_rows(), |(name, params, results)| agree_on_edges(&params, name, &results, true));
}

#[test]
fn every_condition_agrees_however_it_is_used() {
    for (name, params, _) in eval_rows().filter(|row| row.2 == [Type::Bool]) {
        for (code, result) in USES_OF_A_CONDITION {
            agree_on_edges(&params, &format!("{name} | {code}"), &[result], false);
        }
    }
}

/// Two literals that differ, where the type has two.
fn two_of(ty: Type) -> [&'static str; 2] {
    let literals = core_edges(ty);
    [literals[1 % literals.len()], literals[literals.len() - 2.min(literals.len())]]
}

#[test]
fn every_select_chooses_among_every_type() {
    let selects = Intrinsic::built_in().filter(|it| it.info().role == Role::Select);
    for (intrinsic, &ty) in selects.flat_map(|it| Type::ALL.iter().map(move |ty| (it, ty))) {
        // A module of its own, so that a backend which lacks one type is tried on the others.
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for condition in ["true", "false"] {
            let [a, b] = two_of(ty);
            let expected = Outcome(Ok(vec![parse(ty, if condition == "true" { a } else { b })]));
            for (mix, arguments) in mixes(&[(ty, a), (ty, b), (Type::Bool, condition)]) {
                cases.push((batch.add(&mix, intrinsic.name(), &[ty]), arguments, expected.clone()));
            }
        }
        batch.expect_all(&cases);
    }
}

#[test]
fn every_shuffle_follows_its_stack_picture() {
    shuffle_among([Type::I64, Type::F64, Type::I32, Type::F32]);
    shuffle_among([Type::V128, Type::I32, Type::V128, Type::F64]);
    shuffle_among([Type::I64, Type::V128, Type::F32, Type::V128]);
}

fn shuffle_among(kinds: [Type; 4]) {
    let (mut batch, mut cases) = (Batch::default(), Vec::new());
    for (opcode, (pops, pushes)) in Opcode::ALL.iter().filter_map(|opcode| Some((opcode, opcode.shuffle()?)))
    {
        // One more value lies below, and must stay. Values of one type show mix-ups that the verifier cannot.
        for stride in [0, 1] {
            let ty = |at: usize| kinds[at * stride % 4];
            let number = |at: usize| (at as u128 + 11) * if ty(at).is_wide() { 3 << 64 | 1 } else { 1 };
            let numbers: Vec<_> = (0..=pops).map(|at| number(at).to_string()).collect();
            let before: Vec<_> = numbers.iter().enumerate().map(|(at, it)| (ty(at), &**it)).collect();
            let after =
                [0].into_iter().chain(pushes.iter().map(|&index| index as usize + 1)).map(|at| before[at]);
            let (types, values): (Vec<_>, Vec<_>) = after.map(|(ty, text)| (ty, parse(ty, text))).unzip();
            for (mix, arguments) in mixes(&before) {
                cases.push((batch.add(&mix, opcode.name(), &types), arguments, Outcome(Ok(values.clone()))));
            }
        }
    }
    batch.expect_all(&cases);
}

#[test]
fn i128_opcodes_agree_with_rust() {
    let halves = |value: i128| vec![Value::I64(value as i64), Value::I64((value >> 64) as i64)];
    let numbers =
        [0, 1, -1, 63, 64, 65, 128, u64::MAX.into(), i128::MIN, i128::MAX, 0x0123_4567_89ab_cdef << 57];
    let (mut batch, mut cases) = (Batch::default(), Vec::new());
    for name in Opcode::ALL.iter().filter_map(|opcode| opcode.name().strip_prefix("i128.")) {
        let outcome = |a: i128, b: i128| {
            Some(match name {
                "extend_i64_s" => (1, halves((a as i64).into())),
                "extend_i64_u" => (1, halves((a as u64).into())),
                "shl" => (3, halves(a.wrapping_shl(b as u32))),
                "shr_s" => (3, halves(a.wrapping_shr(b as u32))),
                "shr_u" => (3, halves((a as u128).wrapping_shr(b as u32) as i128)),
                "add" => (4, halves(a.wrapping_add(b))),
                "sub" => (4, halves(a.wrapping_sub(b))),
                "mul" => (4, halves(a.wrapping_mul(b))),
                "and" => (4, halves(a & b)),
                "or" => (4, halves(a | b)),
                "xor" => (4, halves(a ^ b)),
                "eq" => (4, vec![Value::Bool(a == b)]),
                "lt_s" => (4, vec![Value::Bool(a < b)]),
                "lt_u" => (4, vec![Value::Bool((a as u128) < b as u128)]),
                _ => return None,
            })
        };
        let Some((words, results)) = outcome(0, 0) else { continue };
        let results = Vec::from_iter(results.iter().map(Value::ty));
        let function = batch.add(&vec![(Type::I64, None); words], &format!("i128.{name}"), &results);
        for (a, b) in numbers.into_iter().flat_map(|a| numbers.map(|b| (a, b))) {
            cases.push((
                function,
                [halves(a), halves(b)].concat()[..words].to_vec(),
                Outcome(Ok(outcome(a, b).unwrap().1)),
            ));
        }
    }
    assert_eq!(batch.0.len(), 14, "an opcode that this test knows is gone");
    batch.expect_all(&cases);
}

const PAGE: u64 = 1 << 16;

/// What memory holds before each access: neighbours differ, and both signs and zero occur.
fn pattern(len: u64) -> Vec<u8> {
    (0..len).map(|at| (at * 0x6d % 251) as u8).collect()
}

/// The value that a load gives for these bytes, worked out apart from any backend.
fn loaded(bytes: &[u8], access: Access, ty: Type) -> Value {
    let is_negative = access.signed && bytes[bytes.len() - 1] >= 0x80;
    let mut widened = [if is_negative { 0xff } else { 0 }; 16];
    widened[..bytes.len()].copy_from_slice(bytes);
    widened[ty.bytes() as usize..].fill(0);
    let bits = u128::from_le_bytes(widened);
    match ty {
        Type::Bool => Value::Bool(bits != 0),
        Type::Ref => Value::Ref(bits as u64),
        _ => Constant::from_bits(ty, bits).unwrap_or_else(|| panic!("no load gives a {ty}")).into(),
    }
}

/// A load or store row: its name, its access, the type of its value, and literals to store if it is a store.
fn accesses(sandboxed: bool) -> Vec<(&'static str, Access, Type, Vec<Option<&'static str>>)> {
    let rows = Intrinsic::built_in().map(Intrinsic::info).filter_map(|info| {
        match (info.role, info.results, info.params) {
            (Role::Load(access), &[TypeSpec::Fixed(ty)], _) => Some((info.name, access, ty, vec![None])),
            (Role::Store(access), _, &[_, TypeSpec::Fixed(ty)]) => {
                Some((info.name, access, ty, core_edges(ty).into_iter().map(Some).collect()))
            }
            _ => None,
        }
    });
    let rows: Vec<_> = rows.filter(|row| row.1.sandboxed == sandboxed).collect();
    assert!(!rows.is_empty());
    rows
}

/// Does to `memory` what a load, or a store of `stored`, at `start` should, and returns its outcome.
fn model(memory: &mut [u8], start: u64, access: Access, ty: Type, stored: Option<&str>) -> Outcome {
    let Some(bytes) = memory.get_mut(start as usize..start as usize + access.bytes as usize) else {
        return Outcome(Err(TrapKind::MemoryOutOfBounds));
    };
    let Some(literal) = stored else { return Outcome(Ok(vec![loaded(bytes, access, ty)])) };
    let bits = Constant::parse(ty, literal).unwrap().wide_bits();
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    Outcome(Ok(Vec::new()))
}

#[test]
fn every_sandboxed_access_touches_exactly_its_bytes_or_traps() {
    let start = pattern(PAGE);
    for (name, access, ty, values) in accesses(true) {
        let last = PAGE - u64::from(access.bytes);
        let (most, half) = (u64::from(u32::MAX), 1 << 31);
        let inside = [(0, 0), (1, 0), (3, 2), (7, 200), (last, 0), (0, last), (last - 5, 5)];
        let outside =
            [(last + 1, 0), (0, last + 1), (last, 1), (PAGE, 0), (half, 0), (0, half), (half, half)];
        let wrapping = [(most, 0), (most, 1), (1, most), (most, most), (most - 7, 8)];
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for (index, (address, offset)) in inside.into_iter().chain(outside).chain(wrapping).enumerate() {
            // Every value goes to the first place, and the last of them to all.
            for &stored in &values[if index == 0 { 0 } else { values.len() - 1 }..] {
                let (text, mut memory) = (address.to_string(), start.clone());
                let expected = model(&mut memory, address + offset, access, ty, stored);
                let operands: Vec<_> =
                    [(Type::I32, &*text)].into_iter().chain(stored.map(|it| (ty, it))).collect();
                let results = if stored.is_some() { vec![] } else { vec![ty] };
                for (mix, arguments) in mixes(&operands) {
                    let function = batch.add(&mix, &format!("{name} {offset}"), &results);
                    cases.push((function, arguments, expected.clone(), memory.clone()));
                }
            }
        }
        for mut running in batch.instantiate("memory heap: 1") {
            for (function, arguments, expected, memory) in &cases {
                running.session.memory().copy_from_slice(&start);
                running.expect(*function, arguments, expected);
                let (name, text) = (&running.configuration.name, &batch.0[*function]);
                assert!(
                    running.session.memory() == memory,
                    "{name} leaves wrong bytes, for {arguments:?} in\n{text}"
                );
            }
        }
    }
}

#[test]
fn every_raw_access_touches_exactly_its_bytes() {
    const LEN: u64 = 160;
    for (name, access, ty, values) in accesses(false) {
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for (index, offset) in [0, 1, 2, 7, 130, LEN - u64::from(access.bytes)].into_iter().enumerate() {
            for &stored in &values[if index == 0 { 0 } else { values.len() - 1 }..] {
                let (text, mut memory) = (offset.to_string(), pattern(LEN));
                let expected = model(&mut memory, offset, access, ty, stored);
                let operands: Vec<_> =
                    stored.map(|it| (ty, it)).into_iter().chain([(Type::I64, &*text)]).collect();
                let (code, results) = match stored {
                    Some(_) => (format!("local.get BUFFER | swap | ptr.add | swap | {name}"), vec![]),
                    None => (format!("local.get BUFFER | swap | ptr.add | {name}"), vec![ty]),
                };
                for (mut mix, arguments) in mixes(&operands) {
                    // The buffer is the last parameter.
                    let code = format!("drop | {}", code.replace("BUFFER", &format!("p{}", mix.len())));
                    mix.push((Type::Ptr, None));
                    cases.push((
                        batch.add(&mix, &code, &results),
                        arguments,
                        expected.clone(),
                        memory.clone(),
                    ));
                }
            }
        }
        for mut running in batch.instantiate("") {
            for (function, arguments, expected, memory) in &cases {
                let mut buffer = pattern(LEN);
                let address = Value::Ptr(buffer.as_mut_ptr().expose_provenance());
                running.expect(*function, &[&arguments[..], &[address]].concat(), expected);
                let (name, text) = (&running.configuration.name, &batch.0[*function]);
                assert!(buffer == *memory, "{name} leaves wrong bytes, for {arguments:?} in\n{text}");
            }
        }
    }
}

/// The stack code that computes a selection rule's pattern, its result type, and its variables.
fn pattern_code<'a>(
    text: &'a str,
    wanted: Type,
    constant: &'a str,
    variables: &mut Vec<(&'a str, Type)>,
) -> (String, Option<Type>) {
    let Some((head, operands)) = text.strip_suffix(')').and_then(|rest| rest.split_once('(')) else {
        if !text.starts_with(char::is_alphabetic) {
            return (push(wanted, if text.starts_with('#') { constant } else { text }), None);
        }
        variables.extend((!variables.contains(&(text, wanted))).then_some((text, wanted)));
        let index = variables.iter().position(|variable| variable.0 == text).unwrap();
        return (format!("local.get p{index}"), None);
    };
    let (name, any) =
        head.split_once(':').map_or((head, Type::I64), |(name, ty)| (name, Type::from_name(ty).unwrap()));
    let intrinsic = Intrinsic::named(name).unwrap();
    let (params, results) = signature(intrinsic, any);
    let mut depth = 0;
    let operands = operands.split(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    });
    let mut code: Vec<String> =
        operands.zip(params).map(|(text, ty)| pattern_code(text.trim(), ty, constant, variables).0).collect();
    // An address is made to land near or in the memory or slot.
    if let Role::Load(access) | Role::Store(access) = intrinsic.info().role {
        code[0] += if access.sandboxed { " | push i32 0x100ff | i32.and" } else { " | drop | addr buffer" };
    }
    code.push(match intrinsic.info().operands {
        [] | [OperandKind::Number] => name.to_owned(),
        [kind, ..] => format!("{name} {kind}_{any}"),
    });
    (code.join(" | "), results.first().copied())
}

/// What stands for a pattern's constants; past the fourth, only where it has a guard.
const CONSTANTS: [&str; 12] = ["0", "3", "40", "200", "1", "2", "8", "32", "64", "255", "-1", "-8"];

/// Builds each rule's own pattern, as a value and as a branch. Unoptimized, it reaches the selector as written.
#[test]
fn every_selection_rule_fires_and_agrees_with_the_oracle() {
    let mut declarations = "memory heap: 1\ntable table_func: func 2\n".to_owned();
    for ty in Type::ALL.iter().filter(|&&ty| Native.capabilities().has_type(ty)) {
        declarations += &format!("extern binding_{ty}: {ty}\n");
        declarations.extend((*ty != Type::Str).then(|| format!("global global_{ty}: {ty}\n")));
    }
    let (mut batch, mut cases) = (Batch::default(), Vec::new());
    let rules = || Native::selection_rules().filter(|rule| is_chosen(rule.0));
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
        for constant in &CONSTANTS[..count] {
            let mut variables = Vec::new();
            let (mut code, mut result) = pattern_code(pattern, Type::I64, constant, &mut variables);
            if code.contains("addr buffer") {
                code = format!(
                    "slot buffer: 16 | addr buffer | push i64 -0x7f7e7d7c7b7a7978 | i64.store | \
                     addr buffer | push i64 8 | ptr.add | push i64 0x0102030405060708 | i64.store | {code}"
                );
                code += if result.is_none() { " | addr buffer | i64.load" } else { "" };
                result = result.or(Some(Type::I64));
            }
            let operands: Vec<Operand> = variables.iter().map(|variable| (variable.1, None)).collect();
            let values = |&(_, ty): &(_, Type)| core_edges(ty).iter().map(|text| parse(ty, text)).collect();
            let lists = sampled_product(variables.iter().map(values), 512);
            cases.push((batch.add(&operands, &code, result.as_slice()), lists.clone()));
            // Widening emits nothing, so it shows whether the rule has left zeros above its result.
            if let Some(ty @ (Type::Bool | Type::I32)) = result {
                let widened =
                    if ty == Type::Bool { "i32.from_bool | i64.extend_i32_u" } else { "i64.extend_i32_u" };
                cases.push((
                    batch.add(&operands, &format!("{code} | {widened}"), &[Type::I64]),
                    lists.clone(),
                ));
            }
            if result == Some(Type::Bool) {
                let branch = format!("{code} | jmp_if yes | push i32 0 | ret | yes: | push i32 1");
                cases.push((batch.add(&operands, &branch, &[Type::I32]), lists));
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
    Native::mir(&verified(&Source::new("batch.air", &(batch.0.concat() + &declarations))).unwrap(), &options)
        .unwrap();
    let unused: Vec<_> = rules().filter(|rule| !rule.1).map(|rule| rule.0).collect();
    assert!(
        unused.is_empty() || !all.iter().any(|it| it.configuration.name == "native -O0"),
        "never fired: {unused:#?}\nIf a guard refuses each of {CONSTANTS:?}, add one that it takes to tests/tables.rs."
    );
}
