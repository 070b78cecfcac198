//! What each name of a processor feature or level stands for.

use std::collections::BTreeSet;

use crate::error::{Locate, Result, lookup, refuse_at};
use crate::schema::target::RegisterTable;
use crate::table::Table;

pub struct FeatureSet {
    pub name: String,
    /// Indices into the target's features.
    pub members: BTreeSet<usize>,
}

/// A set for each feature, and then for each level. A name can bring only earlier ones, so none brings itself.
pub(super) fn load(table: &Table, written: &RegisterTable) -> Result<Vec<FeatureSet>> {
    let RegisterTable { features, implications, levels, .. } = written;
    let names = Vec::from_iter(features.iter().chain(levels.iter().map(|level| &level.name)));
    table.distinct("feature or level", names.iter().copied())?;
    table.distinct("implication", implications.iter().map(|row| &row.name))?;
    for row in implications {
        table.read(&row.name, |name| lookup("feature", name, features.iter().map(|it| it.as_str())))?;
    }

    let mut sets: Vec<FeatureSet> = Vec::new();
    for (index, name) in names.iter().map(|name| name.as_str()).enumerate() {
        let mut members = BTreeSet::from_iter((index < features.len()).then_some(index));
        let rows = implications.iter().chain(levels).filter(|row| *row.name == name);
        for brought in rows.flat_map(|row| &row.brings) {
            let (location, known) = (table.at(brought), names.iter().map(|it| it.as_str()));
            let Some(earlier) = sets.get(lookup("feature or level", brought, known).at(&location)?) else {
                refuse_at!(location, "`{name}` can bring only what is listed before it");
            };
            members.extend(&earlier.members);
        }
        sets.push(FeatureSet { name: name.to_owned(), members });
    }
    Ok(sets)
}
