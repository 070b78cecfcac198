//! The reference page of what each backend and target supports. It asks the backends, and is the same on every host.

use super::object::coverage::{self, Coverage};
use super::object::{self, Abi, Format, Output};
use super::{Backend, Cil, Interpreter, Native, Processor};
use crate::catalog::{Capabilities, Intrinsic, Opcode, Type};

const INTRODUCTION: &str = "# What each backend and target supports

Generated from the backends by `airloom docs`; do not edit this page.

The JIT runs on Linux, for the host's processor. A *file* is an executable or an object from `airloom build`, which any
host can make for either processor. Where a cell says `C library`, an executable is linked by `cc`, and an object needs `-lm`.
What a backend lacks is refused by name before anything runs. Some declarations are refused too: see
[objects](../objects.md#what-is-refused) and [CIL](../cil.md#what-is-left-out).
";

const FILES: [(&str, Output); 5] = [
    ("Linux executable", Output::Executable),
    ("ELF object", Output::Object(Format::Elf, Abi::SysV)),
    ("ELF object with `--abi win64`", Output::Object(Format::Elf, Abi::Win64)),
    ("COFF object", Output::Object(Format::Coff, Abi::Win64)),
    ("COFF object with `--abi sysv`", Output::Object(Format::Coff, Abi::SysV)),
];

/// Something that a program can use, and a cell for each column.
struct Row {
    name: &'static str,
    cells: Vec<String>,
}

struct Column {
    title: String,
    capabilities: Capabilities,
    /// Whether it has a type. Capabilities say that only of the types that take several slots.
    holds: fn(Type) -> bool,
    /// For a file, what each built-in intrinsic needs.
    coverage: Option<Vec<Coverage>>,
}

/// The Markdown text of the page, for `airloom docs`.
#[doc(hidden)]
pub fn support_page() -> String {
    let columns = columns();
    let row =
        |name, cell: &dyn Fn(&Column) -> String| Row { name, cells: columns.iter().map(cell).collect() };
    let types = Type::ALL
        .iter()
        .map(|&ty| row(ty.name(), &|it| yes_or_no(it.capabilities.has_type(ty) && (it.holds)(ty))));
    let opcodes = Opcode::ALL.iter().filter(|opcode| opcode.is_primitive());
    let opcodes = opcodes.map(|&op| row(op.name(), &|it| yes_or_no(it.capabilities.has_opcode(op))));
    let intrinsics = Intrinsic::built_in().enumerate();
    let intrinsics = intrinsics.map(|(index, id)| row(id.name(), &|it| it.intrinsic(index, id)));

    let titles = Vec::from_iter(columns.iter().map(|column| column.title.as_str()));
    [
        INTRODUCTION.to_owned(),
        files(),
        table("Types", &titles, gathered(&Vec::from_iter(types))),
        table("Primitive opcodes", &titles, gathered(&Vec::from_iter(opcodes))),
        table("Intrinsics", &titles, gathered(&Vec::from_iter(intrinsics))),
    ]
    .join("\n")
}

fn columns() -> Vec<Column> {
    let of_backend = |title: &str, backend: &dyn Backend| Column {
        title: title.to_owned(),
        capabilities: backend.capabilities(),
        holds: |_| true,
        coverage: None,
    };
    let mut columns = vec![of_backend("Interpreter", &Interpreter), of_backend("JIT", &Native)];
    columns.extend(Processor::ALL.iter().map(|&processor| Column {
        title: format!("File for `{processor}`"),
        capabilities: object::capabilities(),
        holds: |_| true,
        coverage: Some(coverage::of_intrinsics(processor)),
    }));
    columns.push(Column { holds: Cil::holds, ..of_backend("CIL", &Cil::default()) });
    columns
}

impl Column {
    fn intrinsic(&self, index: usize, intrinsic: Intrinsic) -> String {
        let Some(coverage) = &self.coverage else { return yes_or_no(self.capabilities.has(intrinsic)) };
        match &coverage[index] {
            Coverage::SelfContained => yes_or_no(true),
            Coverage::Refused => yes_or_no(false),
            Coverage::CLibrary { unless: None } => "C library".to_owned(),
            Coverage::CLibrary { unless: Some(features) } => format!("C library, or `--features {features}`"),
            Coverage::Features(features) => format!("`--features {features}`"),
        }
    }
}

fn yes_or_no(is_supported: bool) -> String {
    if is_supported { "yes" } else { "no" }.to_owned()
}

fn files() -> String {
    let rows = FILES.map(|(name, output)| {
        let cells = Processor::ALL.iter().map(|&processor| yes_or_no(coverage::can_make(processor, output)));
        (name.to_owned(), cells.collect())
    });
    let titles = Vec::from_iter(Processor::ALL.iter().map(|processor| processor.name()));
    table("Files", &titles, rows.into())
}

/// One line for all rows that have the same cells. `i8x16.*` stands for every name with that prefix.
fn gathered(rows: &[Row]) -> Vec<(String, Vec<String>)> {
    let mut lines: Vec<(Vec<String>, &[String])> = Vec::new();
    for row in rows {
        let name = format!("`{}`", shortest_name(row, rows));
        match lines.iter_mut().find(|(_, cells)| *cells == row.cells) {
            Some((names, _)) if names.contains(&name) => {}
            Some((names, _)) => names.push(name),
            None => lines.push((vec![name], &row.cells)),
        }
    }
    // The first of the lines with the most names goes to the top, and lists none.
    let longest = (0..lines.len()).rev().max_by_key(|&index| lines[index].0.len());
    let usual = longest.map(|index| ("All but those below".to_owned(), lines.remove(index).1.to_vec()));
    let others = lines.into_iter().map(|(names, cells)| (names.join(", "), cells.to_vec()));
    usual.into_iter().chain(others).collect()
}

fn shortest_name(row: &Row, all: &[Row]) -> String {
    let prefix = |row: &Row| row.name.split_once('.').map(|(prefix, _)| prefix);
    let family = Vec::from_iter(all.iter().filter(|other| prefix(other) == prefix(row)));
    match prefix(row) {
        Some(prefix) if family.len() > 1 && family.iter().all(|it| it.cells == row.cells) => {
            format!("{prefix}.*")
        }
        _ => row.name.to_owned(),
    }
}

fn table(heading: &str, titles: &[&str], lines: Vec<(String, Vec<String>)>) -> String {
    let mut text =
        format!("## {heading}\n\n| | {} |\n|---|{}\n", titles.join(" | "), "---|".repeat(titles.len()));
    for (name, cells) in lines {
        text += &format!("| {name} | {} |\n", cells.join(" | "));
    }
    text
}
