//! Tests generated from the tables' descriptors, so that a new row is tested with no edit here.

mod common;

use std::io::Write;
use std::sync::LazyLock;

use airloom::backend::{Native, Options};
use airloom::catalog::rows::lane_of;
use airloom::catalog::{
    Access, Buffer, Constant, Example, Intrinsic, IntrinsicInfo, Opcode, OperandKind, Regions, Role,
    TrapKind, Type, TypeSpec,
};
use airloom::diag::{Source, did_you_mean};
use airloom::runtime::{Func, Value};
use common::configurations::{CONFIGURATIONS, Configuration, verified};
use common::cores::on_all_cores;
use common::last_words::{self, noting};
use common::session::{Outcome, Session};
use common::values::{core_edges, edges, list, parse, product, push, sampled_product, settling};

/// A type, and a literal if the operand is a constant.
type Operand<'a> = (Type, Option<&'a str>);

/// Whether the code or rule is to be tested: `AIRLOOM_ROW` keeps only those that name its row.
fn is_chosen(text: &str) -> bool {
    static ROW: LazyLock<Option<String>> = LazyLock::new(|| {
        let row = std::env::var("AIRLOOM_ROW").ok().filter(|row| row != "all")?;
        let opcodes = Opcode::ALL.iter().filter(|it| it.shuffle().is_some() || !it.examples().is_empty());
        let names =
            Vec::from_iter(opcodes.map(|it| it.name()).chain(Intrinsic::built_in().map(Intrinsic::name)));
        if !names.contains(&&*row) {
            let hint =
                did_you_mean(&row, names).unwrap_or("an expansion is tested by its `examples`".to_owned());
            // A panic would be repeated by every test, and the harness would keep what `eprintln!` writes.
            _ = writeln!(std::io::stderr(), "AIRLOOM_ROW: no row with tests is called `{row}`; {hint}");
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
        last_words::install();
        let source = Source::new("batch.air", &(self.0.concat() + declarations));
        let module = verified(&source).unwrap();
        let supported = CONFIGURATIONS.iter().filter(|it| is_wanted(it) && it.supports(&module));
        let start = |configuration: &'static Configuration| {
            let (name, first) = (&configuration.name, &self.0[0]);
            let program = noting(format_args!("{name}, compiling this and its like:\n{first}"), || {
                configuration.compile(&module, &source)
            });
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
        let (name, text) = (&self.configuration.name, &self.batch.0[function]);
        noting(format_args!("{name}, for {arguments:?} in\n{text}"), || {
            self.session.call(self.functions[function], arguments)
        })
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
            let rules =
                airloom::backend::Processor::HOST.selection_rules().map(|rule| rule.0).filter(applies);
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

#[cfg(unix)]
#[test]
fn a_test_that_dies_names_its_row() {
    let reads_null = || {
        let mut batch = Batch::default();
        // A name after `;` is a comment, which has the function chosen whatever `AIRLOOM_ROW` says.
        let code = format!("i64.load ; {}", std::env::var("AIRLOOM_ROW").unwrap_or_default());
        let function = batch.add(&[(Type::Ptr, None)], &code, &[Type::I64]);
        batch.instantiate("").last_mut().unwrap().call(function, &[Value::Ptr(8)]);
    };
    let Some(output) = common::child::in_child("reads null", reads_null) else { return };
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code().is_none() && errors.contains("ends the tests") && errors.contains("i64.load"),
        "{errors}"
    );
}

/// What a buffer of an example is made of, so that it is aligned.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Chunk([u8; 16]);

/// The contents, and then bytes that no operation may change.
fn chunks(contents: &[u8]) -> Vec<Chunk> {
    let mut bytes = contents.to_vec();
    bytes.resize(contents.len().next_multiple_of(16) + 16, 0xa5);
    bytes.as_chunks().0.iter().copied().map(Chunk).collect()
}

fn bytes_of(chunks: &[Chunk]) -> Vec<u8> {
    chunks.iter().flat_map(|chunk| chunk.0).collect()
}

/// The calls that try an example, one for each choice of which arguments are constants.
fn trials(batch: &mut Batch, intrinsic: Intrinsic, example: &'static Example) -> Vec<Trial> {
    let (params, results) = signature(intrinsic, Type::I64);
    let operands = Vec::from_iter(params.into_iter().zip(example.arguments.iter().copied()));
    let code = format!("{} {}", intrinsic.name(), list(example.immediates));
    let expected = Outcome(
        example.outcome.map(|texts| results.iter().zip(texts).map(|(&ty, text)| parse(ty, text)).collect()),
    );
    // The address of a buffer is known only at run time.
    let mut mixes = mixes(&operands);
    mixes.retain(|(mix, _)| example.buffers.iter().all(|buffer| mix[buffer.argument].1.is_none()));
    let trial = |(mix, arguments): (Vec<Operand>, _)| {
        let place = |argument: usize| mix[..argument].iter().filter(|operand| operand.1.is_none()).count();
        let buffers = example.buffers.iter().map(|buffer| (place(buffer.argument), buffer)).collect();
        Trial { function: batch.add(&mix, &code, &results), arguments, buffers, expected: expected.clone() }
    };
    mixes.into_iter().map(trial).collect()
}

/// A call that is made from an example.
struct Trial {
    function: usize,
    arguments: Vec<Value>,
    /// Each with the place of the argument that points to it.
    buffers: Vec<(usize, &'static Buffer)>,
    expected: Outcome,
}

impl Trial {
    fn run(&self, running: &mut Running) {
        let mut memories = Vec::from_iter(self.buffers.iter().map(|(_, buffer)| chunks(buffer.before)));
        let mut arguments = self.arguments.clone();
        for ((place, _), memory) in self.buffers.iter().zip(&mut memories) {
            arguments[*place] = Value::Ptr(memory.as_mut_ptr().expose_provenance());
        }
        running.expect(self.function, &arguments, &self.expected);
        let (name, text) = (&running.configuration.name, &running.batch.0[self.function]);
        for ((_, buffer), memory) in self.buffers.iter().zip(&memories) {
            let (found, expected) = (bytes_of(memory), bytes_of(&chunks(buffer.after)));
            assert_eq!(found, expected, "{name} leaves wrong bytes, for {arguments:?} in\n{text}");
        }
    }
}

/// The oracle goes first, so a failure there means that an example and its row's Rust disagree.
#[test]
fn every_example_holds() {
    for intrinsic in Intrinsic::built_in() {
        let (info, mut batch) = (intrinsic.info(), Batch::default());
        assert!(info.eval.is_none() || !info.examples.is_empty(), "`{}` has no example", info.name);
        let trials = Vec::from_iter(info.examples.iter().flat_map(|it| trials(&mut batch, intrinsic, it)));
        let uses_memory = info.effects.reads.with(info.effects.writes).overlaps(Regions::MEMORY);
        for mut running in batch.instantiate(if uses_memory { "memory heap: 1" } else { "" }) {
            trials.iter().for_each(|trial| trial.run(&mut running));
        }
    }
}

#[test]
fn every_example_of_an_opcode_holds() {
    for opcode in Opcode::ALL.iter().filter(|opcode| !opcode.examples().is_empty()) {
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for example in opcode.examples() {
            let results = example.outcome.unwrap_or_default();
            let types = Vec::from_iter(results.iter().map(|result| result.0));
            let values = results.iter().map(|&(ty, text)| parse(ty, text)).collect();
            let expected = Outcome(example.outcome.map(|_| values));
            // The path that the example rules out ends in a trap.
            let end = match (example.operands.contains(&"target"), example.jumps) {
                (true, true) => "trap Unreachable | target:",
                (true, false) => "ret | target: | trap Unreachable",
                (false, _) => "ret",
            };
            let code = format!("{opcode} {} | {end}", list(example.operands));
            for (mix, arguments) in mixes(example.arguments) {
                cases.push((batch.add(&mix, &code, &types), arguments, expected.clone()));
            }
        }
        batch.expect_all(&cases);
    }
}

/// What a row of this role gives for integers of `width` bits, worked out apart from its `eval`.
fn by_role(role: Role, operands: &[u128], width: u32) -> Option<u128> {
    let whole = match (role, operands) {
        (Role::Not, &[a]) => a ^ 1,
        (Role::Add, &[a, b]) => a.wrapping_add(b),
        (Role::Multiply, &[a, b]) => a.wrapping_mul(b),
        (Role::And, &[a, b]) => a & b,
        (Role::Or, &[a, b]) => a | b,
        (Role::Xor, &[a, b]) => a ^ b,
        (Role::ShiftLeft, &[a, b]) => a << (b as u32 % width),
        (Role::ShiftRight, &[a, b]) => a >> (b as u32 % width),
        _ => return None,
    };
    Some(whole & u128::MAX >> (128 - width))
}

fn has_nan_lane(vector: u128, lane: Type) -> bool {
    let is_nan = |index| match lane {
        Type::F32 => lane_of::<f32>(vector, index).is_nan(),
        _ => lane_of::<f64>(vector, index).is_nan(),
    };
    (0..4).any(is_nan)
}

/// The build refuses what it can see from the form of an `eval`. This tries the rest.
#[test]
fn every_role_and_property_agrees_with_its_eval() {
    let has_claim =
        |info: &IntrinsicInfo| info.commutative || info.opposite.is_some() || info.role != Role::None;
    for row in eval_rows().filter(|row| has_claim(row.info())) {
        let (info, (params, results)) = (row.info(), signature(row, Type::I64));
        let (name, immediates) = (info.name, vec![0; info.operands.len()]);
        let values = |row: Intrinsic, arguments: &[Constant]| {
            Some(Outcome(
                row.evaluate_all(&immediates, arguments)?
                    .map(|all| all.into_iter().map(Value::from).collect()),
            ))
        };
        let constants =
            |&ty: &Type| edges(ty).into_iter().filter_map(|text| Constant::parse(ty, text)).collect();
        for arguments in product(params.iter().map(constants)) {
            let (found, at) = (values(row, &arguments), || list(&arguments));
            let has_nan = |lane| arguments.iter().any(|vector| has_nan_lane(vector.wide_bits(), lane));
            if info.commutative && !info.nan_lanes.is_some_and(has_nan) {
                let exchanged = values(row, &[arguments[1], arguments[0]]);
                assert!(found == exchanged, "`{name}` is not commutative for ({})", at());
            }
            if let Some(opposite) = info.opposite {
                assert!(
                    found != values(opposite, &arguments),
                    "`{name}` equals its `opposite` for ({})",
                    at()
                );
            }
            let bits = Vec::from_iter(arguments.iter().map(|argument| argument.wide_bits()));
            if let Some(bits) = by_role(info.role, &bits, 8 * results[0].bytes()) {
                let expected = Outcome(Ok(vec![Constant::from_bits(results[0], bits).unwrap().into()]));
                assert!(found == Some(expected), "`{name}` does not do as its `role` says for ({})", at());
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

fn eval_rows() -> impl Iterator<Item = Intrinsic> {
    Intrinsic::built_in().filter(|it| it.info().eval.is_some() && is_chosen(it.name()))
}

/// The ways to write a row: with the immediates of its examples, and then with some edges in each place.
fn spellings(row: Intrinsic) -> Vec<String> {
    let info = row.info();
    let edges = sampled_product(info.operands.iter().map(|_| vec![0, 1, 7, 31, 32, 63, 64, u32::MAX]), 12);
    let mut all = Vec::new();
    for immediates in info.examples.iter().map(|example| example.immediates.to_vec()).chain(edges) {
        let code = format!("{} {}{}", info.name, list(immediates), settling(info));
        all.extend((!all.contains(&code)).then_some(code));
    }
    all
}

#[test]
fn every_eval_agrees_on_edge_values() {
    on_all_cores(eval_rows(), |row| {
        let (params, results) = signature(row, Type::I64);
        for (index, code) in spellings(row).iter().enumerate() {
            agree_on_edges(&params, code, &results, index == 0);
        }
    });
}

#[test]
fn every_condition_agrees_however_it_is_used() {
    for row in eval_rows() {
        let (params, results) = signature(row, Type::I64);
        let Some((Type::Bool, others)) = results.split_last() else { continue };
        for (code, result) in USES_OF_A_CONDITION {
            let code = format!("{} | {code}", spellings(row)[0]);
            agree_on_edges(&params, &code, &[others, &[result]].concat(), false);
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
            Role::Load(_) | Role::Store(_) => code[0] += " | drop | addr buffer",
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
    let rules = || airloom::backend::Processor::HOST.selection_rules().filter(|rule| is_chosen(rule.0));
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
    Native::mir(&verified(&Source::new("batch.air", &(batch.0.concat() + &declarations))).unwrap(), &options)
        .unwrap();
    let unused: Vec<_> = rules().filter(|rule| !rule.1).map(|rule| rule.0).collect();
    assert!(
        unused.is_empty() || !all.iter().any(|it| it.configuration.name == "native -O0"),
        "never fired: {unused:#?}\nIf a guard refuses each of {CONSTANTS:?}, add one that it takes to tests/tables.rs."
    );
}
