//! Wist's modules, groups and presets.

use super::names::Named;
use crate::error::{Checked, Locate, Result, lookup, refuse_at};
use crate::schema::Text;
use crate::schema::wist::WistTable;
use crate::table::Table;

/// A bit per module, in table order.
pub type ModuleSet = u64;

pub struct Language {
    pub modules: Vec<Module>,
    pub groups: Vec<(String, ModuleSet)>,
    /// Each with its dialect file.
    pub presets: Vec<(Named, String)>,
}

pub struct Module {
    pub row: Named,
    pub spellings: Vec<String>,
    pub needs: ModuleSet,
    pub replaces: ModuleSet,
    pub brings: ModuleSet,
}

impl Language {
    pub fn module(&self, name: &str) -> Checked<usize> {
        lookup("module", name, self.modules.iter().map(|module| module.row.name.as_str()))
    }

    /// Whether a module or group is spelled so.
    pub fn has(&self, name: &str) -> bool {
        let modules = self.modules.iter().flat_map(|it| it.spellings.iter().chain([&it.row.name]));
        modules.chain(self.groups.iter().map(|group| &group.0)).any(|spelling| spelling == name)
    }
}

/// What the name of each module, and of each group so far, stands for.
struct Sets<'a> {
    table: &'a Table,
    named: Vec<(&'a str, ModuleSet)>,
}

impl Sets<'_> {
    fn find(&self, name: &str) -> Checked<ModuleSet> {
        Ok(self.named[lookup("module", name, self.named.iter().map(|&(name, _)| name))?].1)
    }

    fn union(&self, names: &[Text]) -> Result<ModuleSet> {
        Ok(self.table.read_all(names, |name| self.find(name))?.iter().fold(0, |all, set| all | set))
    }
}

pub fn load(table: &Table, rows: &WistTable) -> Result<Language> {
    let spellings = rows.module.iter().flat_map(|row| [&row.name].into_iter().chain(&row.spellings));
    table.distinct("module or group", spellings.chain(rows.group.iter().map(|row| &row.name)))?;
    table.distinct("preset", rows.preset.iter().map(|row| &row.name))?;
    if let Some(row) = rows.module.get(ModuleSet::BITS as usize) {
        refuse_at!(table.at(&row.name), "there is room for {} modules", ModuleSet::BITS);
    }
    let modules = rows.module.iter().enumerate().map(|(bit, row)| (row.name.as_str(), 1 << bit));
    let mut known = Sets { table, named: modules.collect() };
    let mut language = Language { modules: Vec::new(), groups: Vec::new(), presets: Vec::new() };
    for row in &rows.module {
        let named = Named::read(table, &row.name, &row.doc)?;
        let replaces = known.union(row.replaces.as_slice())?;
        let brings = known.union(row.brings.as_slice())?;
        let mut needs = known.union(&row.needs)?;
        // With no bit set, the index is past the last module.
        if let Some(brought) = rows.module.get(brings.trailing_zeros() as usize) {
            if let Some(further) = &brought.brings {
                refuse_at!(table.at(further), "a module that is brought cannot bring another");
            }
            needs |= known.union(&brought.needs)? & !replaces;
        }
        language.modules.push(Module {
            row: named,
            spellings: row.spellings.iter().map(|name| name.to_string()).collect(),
            needs,
            replaces,
            brings,
        });
    }
    for row in &rows.group {
        let members = known.union(&row.members)?;
        known.named.push((&row.name, members));
        language.groups.push((row.name.to_string(), members));
    }
    for row in &rows.preset {
        let lines = row.text.lines();
        let lists = lines.filter_map(|line| line.strip_prefix("use ").or(line.strip_prefix("exclude ")));
        for name in lists.flat_map(|list| list.split(',')) {
            known.find(name.trim()).at(&table.at(&row.text))?;
        }
        let named = Named { name: row.name.to_string(), doc: row.doc.clone(), location: table.at(&row.name) };
        language.presets.push((named, row.text.to_string()));
    }
    Ok(language)
}
