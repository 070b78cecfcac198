//! The best figures of a race, and their tables in Markdown.

use std::collections::HashMap;
use std::fmt;

use crate::engines::Engine;

const KIB: f64 = 1024.0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Measure {
    Compile,
    Run,
    Code,
    /// Resident memory, over the whole run.
    Peak,
    /// The same for a process that only compiles the module.
    CompilePeak,
    /// The same for one that is given an empty module.
    Floor,
}

/// A column of ratios: its heading, the measure, and which engine is set over which.
const RATIOS: [(&str, Measure, Engine, Engine); 9] = [
    ("Compile, over Cranelift's", Measure::Compile, Engine::Native, Engine::Cranelift),
    ("Run, over Cranelift's", Measure::Run, Engine::Native, Engine::Cranelift),
    ("Run, over gcc's", Measure::Run, Engine::Native, Engine::Gcc),
    ("With bounds checks, over gcc's", Measure::Run, Engine::NativeChecked, Engine::Gcc),
    ("Run, over V8's", Measure::Run, Engine::Native, Engine::V8),
    ("Code, over Cranelift's", Measure::Code, Engine::Native, Engine::Cranelift),
    ("-O0 compile, over Winch's", Measure::Compile, Engine::NativeO0, Engine::Winch),
    ("Compile, over that with --jobs 2", Measure::Compile, Engine::Native, Engine::NativeJobs2),
    ("Interpreter run, over wasmi's", Measure::Run, Engine::Interpreter, Engine::Wasmi),
];

pub struct Results<'a> {
    pub workloads: &'a [String],
    pub engines: &'a [Engine],
    best: HashMap<(usize, Engine, Measure), f64>,
}

/// A heading, and a figure for each workload.
type Column = (&'static str, Vec<Option<f64>>);

impl<'a> Results<'a> {
    pub fn new(workloads: &'a [String], engines: &'a [Engine]) -> Self {
        Results { workloads, engines, best: HashMap::new() }
    }

    /// Keeps the least value.
    pub fn note(&mut self, workload: usize, engine: Engine, measure: Measure, value: Option<f64>) {
        if let Some(value) = value {
            self.best
                .entry((workload, engine, measure))
                .and_modify(|it| *it = it.min(value))
                .or_insert(value);
        }
    }

    fn each(&self, engine: Engine, measure: Measure) -> impl Iterator<Item = Option<f64>> {
        (0..self.workloads.len()).map(move |workload| self.best.get(&(workload, engine, measure)).copied())
    }

    pub fn ratios(&self, measure: Measure, engine: Engine, over: Engine) -> Vec<Option<f64>> {
        self.each(engine, measure).zip(self.each(over, measure)).map(|(a, b)| Some(a? / b?)).collect()
    }

    /// Leaves out the columns that are empty.
    fn table(
        &self,
        f: &mut fmt::Formatter,
        title: &str,
        mut columns: Vec<Column>,
        has_mean: bool,
    ) -> fmt::Result {
        columns.retain(|(_, figures)| figures.iter().any(Option::is_some));
        if columns.is_empty() {
            return Ok(());
        }
        let first = self.workloads.iter().map(String::len).fold("Geometric mean".len(), usize::max);
        let row = |f: &mut fmt::Formatter, name: &str, cell: &dyn Fn(&Column) -> String| {
            write!(f, "| {name:first$} |")?;
            columns.iter().try_for_each(|it| write!(f, " {:>1$} |", cell(it), it.0.len().max(6)))?;
            writeln!(f)
        };
        writeln!(f, "## {title}\n")?;
        row(f, "Workload", &|column| column.0.to_owned())?;
        row(f, &"-".repeat(first), &|column| "-".repeat(column.0.len().max(6) - 1) + ":")?;
        for (workload, name) in self.workloads.iter().enumerate() {
            row(f, name, &|column| figure(column.1[workload]))?;
        }
        if has_mean {
            row(f, "Geometric mean", &|column| figure(geometric_mean(&column.1)))?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Results<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tables = [
            ("Compile time, ms", Measure::Compile, None, 1e-3),
            ("Run time, ms", Measure::Run, None, 1e-3),
            ("Code size, KiB", Measure::Code, None, KIB),
            ("Peak memory, MiB", Measure::Peak, None, KIB * KIB),
            (
                "Peak memory above that with an empty module, MiB",
                Measure::Peak,
                Some(Measure::Floor),
                KIB * KIB,
            ),
            ("Memory growth while compiling, MiB", Measure::CompilePeak, Some(Measure::Floor), KIB * KIB),
        ];
        for (title, measure, less, unit) in tables {
            let column = |&engine: &Engine| {
                let bases =
                    self.each(engine, less.unwrap_or(measure)).map(|it| less.map_or(Some(0.0), |_| it));
                let figures =
                    self.each(engine, measure).zip(bases).map(|(it, base)| Some((it? - base?) / unit));
                (engine.name(), figures.collect())
            };
            self.table(f, title, self.engines.iter().map(column).collect(), false)?;
        }
        let ratios =
            RATIOS.map(|(heading, measure, engine, over)| (heading, self.ratios(measure, engine, over)));
        self.table(f, "Airloom's ratios", ratios.into(), true)
    }
}

/// `None` if any figure is missing.
pub fn geometric_mean(figures: &[Option<f64>]) -> Option<f64> {
    Some((figures.iter().map(|it| it.map(f64::ln)).sum::<Option<f64>>()? / figures.len() as f64).exp())
}

fn figure(value: Option<f64>) -> String {
    match value {
        None => "-".to_owned(),
        Some(value @ ..10.0) => format!("{value:.2}"),
        Some(value @ ..100.0) => format!("{value:.1}"),
        Some(value) => format!("{value:.0}"),
    }
}
