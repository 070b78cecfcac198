//! The pages of opcodes, intrinsics and SSA operations.

use crate::generate::markdown::{Page, code};
use crate::model::Model;
use crate::model::cil::Cil;
use crate::model::cil::code::words;
use crate::model::intrinsics::Intrinsic;
use crate::model::opcodes::Definition;
use crate::model::operands::{KINDS, Operand};
use crate::model::types::Type;
use crate::table::stem;

/// In the column of the CIL backend.
const REFUSED: &str = "refused";

/// How the CIL backend does an opcode or intrinsic.
fn cil_column(cil: &Cil, name: &str) -> Option<String> {
    cil.operation(name).map(|operation| match &operation.sequence {
        None => "compiled".to_owned(),
        Some(_) if operation.is_method => "a method".to_owned(),
        Some(body) if body.code.is_empty() => "nothing".to_owned(),
        Some(_) => code(words(&operation.written).join(" ")),
    })
}

fn spelling(name: &str, operands: &[Operand]) -> String {
    let operands =
        String::from_iter(operands.iter().map(|operand| format!(" {}", operand.name.to_uppercase())));
    code(format!("{name}{operands}"))
}

pub fn opcodes(model: &Model) -> Page {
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
        let cil = cil_column(&model.cil, &opcode.row.name).unwrap_or_else(|| match opcode.definition {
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
    let flags = [(row.traps, "may trap"), (row.commutative, "commutative"), (row.raw, "raw")];
    let mut properties =
        Vec::from_iter(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| word.to_string()));
    for (verb, regions) in [("reads", &row.reads), ("writes", &row.writes)] {
        // `raw` stands for the regions that follow it.
        if let Some(shown) = regions.split_inclusive(|region| region == "raw").next() {
            properties.push(format!("{verb} {}", shown.join(" and ")));
        }
    }
    if let Some(feature) = &row.feature {
        properties.push(format!("needs the feature `{feature}`"));
    }
    if !row.backends.is_empty() {
        properties.push(format!("only on {}", row.backends.join(" and ")));
    }
    properties.join(", ")
}

pub fn intrinsics(model: &Model) -> Page {
    let tables = model.intrinsics.chunk_by(|a, b| a.location.file == b.location.file);
    tables.fold(Page::new("Intrinsics", "`tables/intrinsics`"), |page, table| {
        let rows = table.iter().map(|row| {
            let eval = code(row.eval().map_or("", |eval| eval.written.trim()));
            let name = spelling(&row.name, &row.operands);
            let cil = cil_column(&model.cil, &row.name).unwrap_or(REFUSED.to_owned());
            [name, code(&row.signature), row.doc.clone(), eval, properties(row), cil]
        });
        let heading = stem(&table[0].location.file);
        page.table(heading, ["Intrinsic", "Signature", "Meaning", "Eval", "Properties", "CIL"], rows)
    })
}

pub fn ssa(model: &Model) -> Page {
    let rows = model.ssa.operations.iter().map(|op| {
        let rest = (op.rest != "nothing").then_some(op.rest);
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
