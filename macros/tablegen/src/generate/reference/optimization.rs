//! The pages of optimizers and of rewrite rules.

use crate::generate::markdown::{Page, code};
use crate::model::Model;
use crate::model::optimizers::{Optimizer, Optimizers};
use crate::schema::rewrites::RewriteRow;
use crate::table::stem;

pub fn optimizers(table: &Optimizers) -> Page {
    let optimizers = table.optimizers.iter().map(|Optimizer { name, passes, layer }| {
        let layer = layer.map(|layer| format!("the layer {}", code(layer)));
        [code(name), passes.iter().map(code).chain(layer).collect::<Vec<_>>().join(", ")]
    });
    let passes = table.passes.iter().map(|pass| [code(&pass.name), pass.doc.clone()]);
    Page::new("Optimizers", "`tables/optimizers.toml`")
        .table("Optimizers", ["Optimizer", "Stands for"], optimizers)
        .table("AIR passes, in order", ["Pass", "Does"], passes)
}

pub fn rewrites(model: &Model) -> Page {
    let files = model.rewrites.rows.chunk_by(|a, b| a.0 == b.0);
    files.fold(Page::new("Rewrite rules", "`tables/rewrites`"), |page, rows| {
        let heading = stem(&rows[0].0);
        page.table(heading, ["Reason", "Rules", "Members"], rows.iter().map(|(_, row)| rewrite(row)))
    })
}

fn rewrite(row: &RewriteRow) -> [String; 3] {
    let mut members = Vec::new();
    if !row.types.is_empty() {
        members.push(code(format!("T = {}", row.types.join(", "))));
    }
    if let Some(key) = &row.pairs {
        members.push(code(format!("B = the {key} of A")));
    }
    for map in &row.each {
        members
            .push(code(Vec::from_iter(map.iter().map(|(key, value)| format!("{key} = {value}"))).join(", ")));
    }
    let rules = Vec::from_iter(row.rules.iter().map(|rule| code(rule.as_str())));
    [row.doc.to_string(), rules.join("<br>"), members.join("<br>")]
}
