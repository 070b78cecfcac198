//! Draws control-flow graphs in Graphviz's DOT language: a cluster per function, and a box of text per block.

use std::fmt::{self, Write};

use super::Module;
use super::text::Listing;
use crate::air::text::print::Printer;
use crate::catalog::SsaOp;

/// Left-justified lines as a DOT string. Graphviz expands backslashes and HTML entities in labels.
fn label(lines: &str) -> String {
    let text = lines.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\l");
    format!("\"{text}\"")
}

pub(super) fn write(out: &mut impl Write, module: &Module) -> fmt::Result {
    let mut printer = Printer::new(&module.decls);
    writeln!(out, "digraph {{\n  fontname=monospace\n  node [shape=box, fontname=monospace]")?;
    for (index, id) in printer.defined().enumerate() {
        let function = &module.functions[id];
        let (listing, mut heading) = (Listing::new(function), String::new());
        if module.decls.main == Some(id) {
            heading.push_str("the program\n");
        }
        listing.open(&mut heading, &mut printer, id)?;
        writeln!(out, "  subgraph cluster_{index} {{\n    label={}", label(&heading.replace(" {\n", "\n")))?;
        for &block in &listing.blocks {
            let (from, mut text) = (listing.label(block), String::new());
            listing.block(&mut text, &printer, block)?;
            writeln!(out, "    f{index}_{from} [label={}]", label(&text))?;
            let block = &function.blocks[block];
            for (number, edge) in function.edges[block.edges].iter().enumerate() {
                write!(out, "    f{index}_{from} -> f{index}_{}", listing.label(edge.target))?;
                match function.nodes[block.terminator].op {
                    SsaOp::Branch => writeln!(out, " [label={}]", number == 0)?,
                    SsaOp::Switch => writeln!(out, " [label={number}]")?,
                    _ => writeln!(out)?,
                }
            }
        }
        writeln!(out, "  }}")?;
    }
    writeln!(out, "}}")
}
