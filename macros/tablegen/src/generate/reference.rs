//! The pages of `docs/reference`.

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::Model;
use crate::model::intrinsics::{Intrinsic, Meaning};
use crate::model::opcodes::Definition;
use crate::model::operands::{KINDS, Operand};
use crate::model::types::Type;
use crate::table::stem;

/// In the column of the CIL backend.
const REFUSED: &str = "refused";

pub fn pages(model: &Model) -> TokenStream {
    let pages = [
        ("opcodes.md", opcodes(model)),
        ("intrinsics.md", intrinsics(model)),
        ("ssa.md", ssa(model)),
        ("rewrites.md", super::rewrites::page(model)),
        ("optimizers.md", super::optimizers::page(&model.optimizers)),
        ("wasm.md", super::wasm::page(model)),
        ("wist.md", super::wist::page(&model.language, &model.wist)),
        ("abi.md", super::target_pages::abi_page(&model.targets)),
        ("diagnostics.md", diagnostics(model)),
    ];
    let targets =
        model.targets.iter().map(|it| (format!("{}.md", it.folder), super::target_pages::rows_page(it)));
    let pages =
        pages.into_iter().map(|(name, page)| (name.to_owned(), page)).chain(targets).map(|(name, page)| {
            let text = &page.0;
            quote!((#name, #text))
        });
    quote! {
        /// The file name and Markdown text of each reference page.
        pub const PAGES: &[(&str, &str)] = &[#(#pages),*];
    }
}

pub struct Page(String);

impl Page {
    pub fn new(title: &str, source: &str) -> Page {
        Page(format!(
            "# {title}\n\nGenerated from {source} by `airloom docs`; edit the tables, not this page.\n"
        ))
    }

    pub fn table<const N: usize>(
        mut self,
        heading: &str,
        columns: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Page {
        self.0 += &format!("\n## {heading}\n\n| {} |\n|{}\n", columns.join(" | "), "---|".repeat(N));
        for row in rows {
            let cells =
                row.map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|"));
            self.0 += &format!("| {} |\n", cells.join(" | "));
        }
        self
    }
}

pub fn code(text: impl AsRef<str>) -> String {
    if text.as_ref().is_empty() { String::new() } else { format!("`{}`", text.as_ref()) }
}

fn spelling(name: &str, operands: &[Operand]) -> String {
    code(
        operands
            .iter()
            .fold(name.to_owned(), |text, operand| format!("{text} {}", operand.name.to_uppercase())),
    )
}

fn opcodes(model: &Model) -> Page {
    let rows = model.opcodes.iter().map(|opcode| {
        let definition = match &opcode.definition {
            Definition::Primitive { .. } => "primitive".to_owned(),
            Definition::Shuffle { written, .. } => code(written),
            Definition::Expansion(expansion) => {
                expansion.written.iter().map(code).collect::<Vec<_>>().join(", ")
            }
        };
        let examples =
            Vec::from_iter(opcode.examples.iter().map(|example| code(&example.written))).join("; ");
        let cil =
            super::cil::column(&model.cil, &opcode.row.name).unwrap_or_else(|| match opcode.definition {
                Definition::Primitive { .. } => REFUSED.to_owned(),
                _ => "as defined".to_owned(),
            });
        [spelling(&opcode.row.name, &opcode.operands), opcode.row.doc.clone(), examples, definition, cil]
    });
    let types = Type::all().iter().map(|ty| {
        let held = model.cil.types.iter().find(|held| held.air.name == ty.name);
        let cil = held.map_or(REFUSED.to_owned(), |it| code(&model.cil.library.classes[it.cil.class].name));
        [code(ty.name), ty.bytes.to_string(), ty.class.name().to_owned(), ty.doc.to_owned(), cil]
    });
    Page::new("Opcodes", "`tables/opcodes.toml` and `tables/types.toml`")
        .table("Opcodes", ["Opcode", "Meaning", "Examples", "Definition", "CIL"], rows)
        .table("Types", ["Type", "Bytes", "Registers", "Meaning", "CIL"], types)
        .table(
            "Operand kinds",
            ["Kind", "Meaning"],
            KINDS.iter().map(|kind| [code(kind.name), kind.doc.to_owned()]),
        )
}

fn properties(row: &Intrinsic) -> String {
    // `raw` stands for the regions that follow it.
    let regions = |verb, names: &[String]| {
        let shown = names.iter().position(|name| name == "raw").map_or(names, |raw| &names[..=raw]);
        (!shown.is_empty()).then(|| format!("{verb} {}", shown.join(" and ")))
    };
    let flags = [(row.traps, "may trap"), (row.commutative, "commutative"), (row.raw, "raw")];
    let flags = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned());
    flags
        .chain(regions("reads", &row.reads))
        .chain(regions("writes", &row.writes))
        .chain(row.feature.as_ref().map(|feature| format!("needs the feature `{feature}`")))
        .chain(regions("only on", &Vec::from_iter(row.backends.iter().map(ToString::to_string))))
        .collect::<Vec<_>>()
        .join(", ")
}

fn intrinsics(model: &Model) -> Page {
    let tables = model.intrinsics.chunk_by(|a, b| a.location.file == b.location.file);
    tables.fold(Page::new("Intrinsics", "`tables/intrinsics`"), |page, table| {
        let rows = table.iter().map(|row| {
            let eval = if let Meaning::Eval(eval, _) = &row.meaning {
                code(eval.written.trim())
            } else {
                String::new()
            };
            let name = spelling(&row.name, &row.operands);
            let cil = super::cil::column(&model.cil, &row.name).unwrap_or(REFUSED.to_owned());
            [name, code(&row.signature), row.doc.clone(), eval, properties(row), cil]
        });
        let heading = stem(&table[0].location.file);
        page.table(heading, ["Intrinsic", "Signature", "Meaning", "Eval", "Properties", "CIL"], rows)
    })
}

fn ssa(model: &Model) -> Page {
    let rows = model.ssa.operations.iter().map(|op| {
        let rest = Some(op.rest).filter(|rest| *rest != "nothing");
        let operands = op.takes.iter().map(|ty| ty.name).chain(rest).collect::<Vec<_>>().join(", ");
        [
            spelling(&op.row.name, &op.attributes),
            operands,
            op.edges.unwrap_or("").to_owned(),
            op.row.doc.clone(),
        ]
    });
    let regions = model.ssa.regions.iter().map(|region| [code(&region.name), region.doc.clone()]);
    Page::new("SSA descriptors", "`tables/ssa.toml`")
        .table("Operations and terminators", ["Operation", "Operands", "Edges", "Meaning"], rows)
        .table("Regions", ["Region", "Holds"], regions)
}

fn diagnostics(model: &Model) -> Page {
    let codes = model
        .diagnostics
        .iter()
        .map(|entry| [entry.code.clone(), code(&entry.row.name), entry.row.doc.clone()]);
    let traps = model.traps.iter().map(|trap| [code(&trap.name), trap.doc.clone()]);
    Page::new("Diagnostics and traps", "`tables/diagnostics` and `tables/traps.toml`")
        .table("Diagnostics", ["Code", "Name", "Given when"], codes)
        .table("Traps", ["Kind", "Message"], traps)
}
