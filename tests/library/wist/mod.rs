//! Wist, from text to a result, on every configuration.

mod data;
mod decimals;
mod host;
mod language;
mod misreadings;
mod numbers;
mod robustness;

use std::sync::LazyLock;

use crate::common::configurations::{CONFIGURATIONS, Configuration};
use crate::common::session::{Outcome, Session};
use airloom::catalog::Type;
use airloom::diag::{Diagnostics, Source};
use airloom::dialect::Dialect;
use airloom::engine::{Engine, Input};
use airloom::front::wist::{self, Environment, HostInput, Lowered};
use airloom::route::Report;
use airloom::runtime::Value;

/// A dialect, and an engine for each configuration that it allows.
struct Bench {
    dialect: Dialect,
    engines: Vec<(&'static Configuration, Engine)>,
}

static FLOATS: LazyLock<Bench> = LazyLock::new(|| Bench::new(Dialect::default()));
static TYPED: LazyLock<Bench> = LazyLock::new(|| Bench::new(Dialect::preset("full-default-native").unwrap()));
static BUSINESS: LazyLock<Bench> = LazyLock::new(|| Bench::new(Dialect::preset("business").unwrap()));

fn dialect(directives: &str) -> Dialect {
    Dialect::parse(&Source::new("test.wistdialect", &format!("dialect Pricing\n{directives}"))).unwrap()
}

fn lower(text: &str, environment: &Environment) -> Result<Lowered, Diagnostics> {
    wist::lower(&Source::new("test.wist", text), environment)
}

impl Bench {
    fn new(dialect: Dialect) -> Bench {
        let engines = CONFIGURATIONS.iter().filter_map(|it| Some((it, it.engine(&dialect)?))).collect();
        Bench { dialect, engines }
    }

    /// What all configurations agree on: a value, `trap KIND`, or `error CODE` for the first error.
    #[track_caller]
    fn run(&self, text: &str, inputs: &[(&str, Value)]) -> String {
        let declared: Vec<_> =
            inputs.iter().map(|(name, value)| HostInput::new(*name, value.ty()).mutable()).collect();
        let outcomes = self.engines.iter().map(|(configuration, engine)| {
            let input = Input::wist(Source::new("test.wist", text), &declared[..]);
            match configuration.compile_on(engine, input, &mut Report::default()) {
                Err(errors) => format!("error {}", errors[0].code),
                Ok(program) => {
                    let (mut session, mut values) = (
                        Session::new(program).unwrap(),
                        Vec::from_iter(inputs.iter().map(|it| it.1.clone())),
                    );
                    match session.store.run(session.instance, &mut values) {
                        Ok(Some(value)) => value.to_string(),
                        other => Outcome::of(other.map(Vec::from_iter)).to_string(),
                    }
                }
            }
        });
        let outcomes: Vec<String> = outcomes.collect();
        assert!(
            outcomes.iter().all(|it| *it == outcomes[0]),
            "configurations differ on {text:?}: {outcomes:?}"
        );
        outcomes[0].clone()
    }

    /// Each line is `PROGRAM ==> OUTCOME`, with `⏎` for a line end.
    #[track_caller]
    fn check(&self, cases: &str, inputs: &[(&str, Value)]) {
        let wrong = cases.lines().map(str::trim).filter(|line| !line.is_empty()).filter_map(|line| {
            let (text, expected) = line.rsplit_once("==> ").unwrap();
            let found = self.run(&text.replace('⏎', "\n"), inputs);
            (found != expected).then(|| format!("{line}, but found {found}\n"))
        });
        let wrong: String = wrong.collect();
        assert!(wrong.is_empty(), "\n{wrong}");
    }
}
