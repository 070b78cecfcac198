//! The pages of optimizers and of rewrite rules.

use crate::generate::markdown::{Page, code};
use crate::model::Model;
use crate::model::optimizers::{Optimizer, Optimizers};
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
        let rows = rows.iter().map(|(_, row)| {
            let types = (!row.types.is_empty()).then(|| format!("T = {}", row.types.join(", ")));
            let maps = row.each.iter().map(|map| map.iter().map(|(key, value)| format!("{key} = {value}")));
            let pairs = row.pairs.as_ref().map(|key| format!("B = the {} of A", key.get_ref()));
            let members =
                types.into_iter().chain(pairs).chain(maps.map(|map| map.collect::<Vec<_>>().join(", ")));
            let rules = row.rules.iter().map(|rule| code(rule.get_ref()));
            [
                row.doc.get_ref().clone(),
                rules.collect::<Vec<_>>().join("<br>"),
                members.map(code).collect::<Vec<_>>().join("<br>"),
            ]
        });
        page.table(heading, ["Reason", "Rules", "Members"], rows)
    })
}
