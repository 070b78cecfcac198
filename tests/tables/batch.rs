//! Small functions in one module, which runs on every configuration.

use std::io::Write;
use std::sync::LazyLock;

use airloom::catalog::{Intrinsic, Opcode, Type};
use airloom::diag::{Source, did_you_mean};
use airloom::runtime::{Func, Value};

use crate::common::configurations::{CONFIGURATIONS, Configuration, verified};
use crate::common::last_words::{self, noting};
use crate::common::session::{Outcome, Session};
use crate::common::values::{list, parse, product, push};

/// A type, and a literal if the operand is a constant.
pub type Operand<'a> = (Type, Option<&'a str>);

/// Whether the code or rule is to be tested: `AIRLOOM_ROW` keeps only those that name its row.
pub fn is_chosen(text: &str) -> bool {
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

pub fn eval_rows() -> impl Iterator<Item = Intrinsic> {
    Intrinsic::built_in().filter(|it| it.info().eval.is_some() && is_chosen(it.name()))
}

/// Many small functions in one module.
#[derive(Default)]
pub struct Batch(pub Vec<String>);

impl Batch {
    /// Adds a function and returns its index. It pushes its operands, of which those with no literal are
    /// parameters, and goes on with `code`, whose instructions are separated by `|`.
    pub fn add(&mut self, operands: &[Operand], code: &str, results: &[Type]) -> usize {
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
    pub fn expect_all(&self, cases: &[(usize, Vec<Value>, Outcome)]) {
        assert!(!cases.is_empty());
        for mut running in self.instantiate("") {
            cases
                .iter()
                .for_each(|(function, arguments, expected)| running.expect(*function, arguments, expected));
        }
    }

    /// Instantiates the module on each configuration that supports it, the oracle first; on none if it is not chosen.
    pub fn instantiate(&self, declarations: &str) -> Vec<Running<'_>> {
        self.instantiate_on(|_| true, declarations)
    }

    pub fn instantiate_on(
        &self,
        is_wanted: fn(&Configuration) -> bool,
        declarations: &str,
    ) -> Vec<Running<'_>> {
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

pub struct Running<'a> {
    pub batch: &'a Batch,
    pub configuration: &'static Configuration,
    pub session: Session,
    functions: Vec<Func>,
}

impl Running<'_> {
    pub fn call(&mut self, function: usize, arguments: &[Value]) -> Outcome {
        let (name, text) = (&self.configuration.name, &self.batch.0[function]);
        noting(format_args!("{name}, for {arguments:?} in\n{text}"), || {
            self.session.call(self.functions[function], arguments)
        })
    }

    #[track_caller]
    pub fn expect(&mut self, function: usize, arguments: &[Value], expected: &Outcome) {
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
pub fn mixes<'a>(operands: &[(Type, &'a str)]) -> Vec<(Vec<Operand<'a>>, Vec<Value>)> {
    let choices = product(operands.iter().map(|&(ty, literal)| vec![(ty, None), (ty, Some(literal))]));
    let arguments = |mix: &[Operand]| {
        let at_run_time = operands.iter().zip(mix).filter(|(_, choice)| choice.1.is_none());
        at_run_time.map(|(&(ty, literal), _)| parse(ty, literal)).collect()
    };
    choices.into_iter().map(|mix| (mix.clone(), arguments(&mix))).collect()
}

/// The parameter and result types of an intrinsic, with `any` standing for the given type.
pub fn signature(intrinsic: Intrinsic, any: Type) -> (Vec<Type>, Vec<Type>) {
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
    let Some(output) = crate::common::child::in_child("reads null", reads_null) else { return };
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code().is_none() && errors.contains("ends the tests") && errors.contains("i64.load"),
        "{errors}"
    );
}
