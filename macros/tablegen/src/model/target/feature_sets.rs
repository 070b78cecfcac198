//! What each name of a processor feature or level stands for.

use std::collections::BTreeSet;

use crate::error::{Locate, Result, lookup, unique};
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
    let implying = Vec::from_iter(implications.iter().map(|row| &row.name));
    for (what, list) in [("feature or level", &names), ("implication", &implying)] {
        let locations = Vec::from_iter(list.iter().map(|&name| table.at(name)));
        unique(what, list.iter().map(|name| name.get_ref().clone()).zip(&locations))?;
    }
    for name in implying {
        lookup("feature", name.get_ref(), features.iter().map(|it| it.get_ref().as_str()))
            .at(&table.at(name))?;
    }

    let mut sets: Vec<FeatureSet> = Vec::new();
    for (index, name) in names.iter().map(|name| name.get_ref()).enumerate() {
        let mut members = BTreeSet::from_iter((index < features.len()).then_some(index));
        let rows = implications.iter().chain(levels).filter(|row| row.name.get_ref() == name);
        for brought in rows.flat_map(|row| &row.brings) {
            let (location, known) = (table.at(brought), names.iter().map(|it| it.get_ref().as_str()));
            let Some(earlier) = sets.get(lookup("feature or level", brought.get_ref(), known).at(&location)?)
            else {
                return Err(location.error(format!("`{name}` can bring only what is listed before it")));
            };
            members.extend(&earlier.members);
        }
        sets.push(FeatureSet { name: name.clone(), members });
    }
    Ok(sets)
}
