//! Rewrite rules: families expanded, both sides typed, and each rule shown to simplify and to be reachable.

use super::family;
use super::intrinsics::{self, Intrinsic};
use super::matcher::Matcher;
use super::split_list;
use super::tree::{Application, Pattern, Variable};
use super::types::Type;
use crate::error::{Checked, Locate, Location, Result, lookup, refuse, unique, word};
use crate::schema::rewrites::{CostRow, RewriteRow, RewriteTable};
use crate::table::Table;

const DEFAULT_CYCLES: u8 = 4;

/// The functions of `ssa::opt::magic`, and how many constants each gives.
const HELPERS: [(&str, usize); 5] = [
    ("unsigned_short", 2),
    ("unsigned_long", 2),
    ("signed_short", 2),
    ("signed_long", 2),
    ("exact_reciprocal", 1),
];

/// What a rule must lower, so that rewriting ends. An earlier field outranks all later ones.
#[derive(Default, PartialEq, PartialOrd)]
struct Weight {
    cycles: usize,
    leaves: usize,
    constants_on_the_left: usize,
    /// Operations whose operands cannot be exchanged.
    ordered_operations: usize,
}

pub struct Rewrites {
    /// In the order in which they are tried.
    pub rules: Vec<Rule>,
    /// The cost of each intrinsic.
    pub cycles: Vec<u8>,
    /// The rows as written, with the name of their file.
    pub rows: Vec<(String, RewriteRow)>,
}

pub struct Rule {
    pub text: String,
    pub location: Location,
    /// Its variables end with those that the helper defines.
    pub matcher: Matcher,
    pub helper: Option<Helper>,
    /// A replacement for each of the root's results, or one application that gives them all.
    pub results: Vec<Pattern>,
}

/// A call of a Rust function that derives constants from one of the pattern's, or declines.
pub struct Helper {
    pub name: &'static str,
    pub argument: usize,
    pub defines: std::ops::Range<usize>,
}

pub fn load<'a>(tables: impl Iterator<Item = &'a Table>, intrinsics: &[Intrinsic]) -> Result<Rewrites> {
    let (mut rules, mut rows, mut costs) = (Vec::new(), Vec::new(), Vec::new());
    for table in tables {
        let RewriteTable { rewrite, cost } = table.parse()?;
        for CostRow { cycles, types, intrinsics: names } in cost {
            for member in family::members(&types, &[]).at(&table.at(&cycles))? {
                for name in &names {
                    let id = member.read(table, name, |name| intrinsics::find(name, intrinsics))?;
                    costs.push((id, *cycles, table.at(name)));
                }
            }
        }
        for row in rewrite {
            let members = match table.choice("key", &row.pairs, &intrinsics::PARTNERS)? {
                Some(key) => pairs(key, &row, intrinsics),
                None => family::members(&row.types, &row.each),
            };
            let members = members.at(&table.at(&row.doc))?;
            for text in &row.rules {
                let location = table.at(text);
                for member in &members {
                    rules.push(member.read(table, text, |text| parse(text, &location, intrinsics))?);
                }
            }
            rows.push((table.at(&row.doc).file.to_string(), row));
        }
    }
    unique("cost of", costs.iter().map(|(id, _, location)| (intrinsics[*id].name.clone(), location)))?;
    let mut cycles = vec![DEFAULT_CYCLES; intrinsics.len()];
    for &(id, cost, _) in &costs {
        cycles[id] = cost;
    }
    for (index, rule) in rules.iter().enumerate() {
        rule.check_effects(intrinsics).at(&rule.location)?;
        rule.check_simplifies(&cycles, intrinsics).at(&rule.location)?;
        rule.check_reachable(&rules[..index], intrinsics).at(&rule.location)?;
    }
    Ok(Rewrites { rules, cycles, rows })
}

/// A member for each intrinsic of the row's types that names a partner under `key`.
fn pairs(key: &str, row: &RewriteRow, intrinsics: &[Intrinsic]) -> Checked<Vec<family::Member>> {
    let types = row.types.iter().map(|name| Type::parse(name).map(Some)).collect::<Checked<Vec<_>>>()?;
    let chosen =
        intrinsics.iter().filter(|it| it.params.first().is_some_and(|param| types.contains(&param.1)));
    let pair =
        |it: &Intrinsic| Some([("A".into(), it.name.clone()), ("B".into(), it.partner(key)?.clone())].into());
    let each: Vec<_> = chosen.filter_map(pair).collect();
    if each.is_empty() || !row.each.is_empty() {
        refuse!("`pairs` needs `types` that have an intrinsic with a `{key}`, and no `each`");
    }
    family::members(&[], &each)
}

fn parse(text: &str, location: &Location, intrinsics: &[Intrinsic]) -> Checked<Rule> {
    let (pattern, rest) = text.split_once(" => ").ok_or("a rule is written `PATTERN => RESULT`")?;
    let (rest, helper) =
        rest.split_once(" with ").map_or((rest, None), |(rest, helper)| (rest, Some(helper)));
    let (result, guard) = rest.split_at(rest.find(" if ").unwrap_or(rest.len()));
    let mut matcher = Matcher::parse(&format!("{pattern}{guard}"), intrinsics)?;
    let helper = helper.map(|text| parse_helper(text, &mut matcher.variables)).transpose()?;
    let results = parse_results(result, &matcher, intrinsics)?;
    Ok(Rule { location: location.clone(), matcher, helper, results, text: text.to_owned() })
}

fn parse_results(text: &str, matcher: &Matcher, intrinsics: &[Intrinsic]) -> Checked<Vec<Pattern>> {
    let (parts, wanted) = (split_list(text), &matcher.results);
    let names = |types: &[Type]| Vec::from_iter(types.iter().map(|ty| ty.name)).join(", ");
    let mut reader = matcher.reader(intrinsics);
    match parts[..] {
        [_, ..] if parts.len() == wanted.len() => {
            parts.iter().zip(wanted).map(|(part, &ty)| reader.expression(part, ty)).collect()
        }
        [only] if wanted.is_empty() || only.contains('(') => {
            let (result, found) = reader.application(only)?;
            if found == *wanted {
                Ok(vec![result])
            } else if wanted.is_empty() {
                Err(format!("`{only}` is {}, but the pattern has no value", names(&found)))
            } else {
                Err(format!("`{only}` gives ({}), but the pattern gives ({})", names(&found), names(wanted)))
            }
        }
        _ => Err(format!("the pattern gives ({}); list a replacement for each", names(wanted))),
    }
}

fn parse_helper(text: &str, variables: &mut Vec<Variable>) -> Checked<Helper> {
    const FORM: &str = "a helper is called as `with NAME: TYPE, … = HELPER(CONSTANT)`";
    let (defined, call) = text.split_once(" = ").ok_or(FORM)?;
    let (name, argument) = call.trim().strip_suffix(')').and_then(|call| call.split_once('(')).ok_or(FORM)?;
    let name = word("helper", name, &HELPERS.map(|helper| helper.0))?;
    let argument = lookup("variable", argument, variables.iter().map(|variable| variable.name.as_str()))?;
    if !variables[argument].is_constant {
        return Err(FORM.to_owned());
    }
    let first = variables.len();
    for definition in split_list(defined) {
        let (name, ty) = definition.split_once(':').ok_or(FORM)?;
        if variables.iter().any(|variable| variable.name == name) {
            refuse!("`{name}` is defined twice");
        }
        variables.push(Variable { name: name.to_owned(), ty: Type::parse(ty.trim())?, is_constant: true });
    }
    let defines = first..variables.len();
    if let Some(wide) = variables[first..].iter().chain([&variables[argument]]).find(|it| it.ty.is_wide()) {
        refuse!("`{}` is a {}, and a helper's constants have at most 8 bytes", wide.name, wide.ty.name);
    }
    if !HELPERS.contains(&(name, defines.len())) {
        refuse!("`{name}` does not give {} constants", defines.len());
    }
    Ok(Helper { name, argument, defines })
}

impl Rule {
    /// Adds the weight of one side of the rule to `total`.
    fn weigh(&self, side: &Pattern, cycles: &[u8], intrinsics: &[Intrinsic], total: &mut Weight) {
        let is_constant = |part| self.matcher.is_constant(part, intrinsics);
        match side {
            Pattern::Apply(Application { id, operands, .. }) if !is_constant(side) => {
                total.cycles += usize::from(cycles[*id]);
                total.constants_on_the_left += usize::from(operands.len() == 2 && is_constant(&operands[0]));
                total.ordered_operations += usize::from(!intrinsics[*id].commutative);
                for operand in operands {
                    self.weigh(operand, cycles, intrinsics, total);
                }
            }
            _ => total.leaves += 1,
        }
    }

    fn check_simplifies(&self, cycles: &[u8], intrinsics: &[Intrinsic]) -> Checked<()> {
        let (mut before, mut after) = (Weight::default(), Weight::default());
        self.weigh(&self.matcher.pattern, cycles, intrinsics, &mut before);
        for result in &self.results {
            self.weigh(result, cycles, intrinsics, &mut after);
        }
        if after >= before {
            refuse!("`{}` does not simplify: {} cycles become {}", self.text, before.cycles, after.cycles);
        }
        Ok(())
    }

    fn check_reachable(&self, earlier: &[Rule], intrinsics: &[Intrinsic]) -> Checked<()> {
        // A helper may decline, so a rule with one shadows nothing.
        match earlier.iter().find(|it| it.helper.is_none() && it.matcher.shadows(&self.matcher, intrinsics)) {
            Some(Rule { text, location, .. }) => {
                Err(format!("`{}` is shadowed by `{text}` at {location}", self.text))
            }
            None => Ok(()),
        }
    }

    /// State is touched only as the pattern touched it: a store may become another, and a load may be reused.
    fn check_effects(&self, intrinsics: &[Intrinsic]) -> Checked<()> {
        let root = &intrinsics[self.matcher.root()];
        let mut parts = Vec::from_iter(&self.results);
        if !root.writes.is_empty() {
            let is_alike =
                |id: usize| intrinsics[id].writes == root.writes && intrinsics[id].role == root.role;
            match &self.results[..] {
                [Pattern::Apply(Application { id, operands, .. })]
                    if root.role.is_some() && is_alike(*id) =>
                {
                    parts = operands.iter().collect()
                }
                _ => {
                    refuse!("`{}` changes state, which only a store of the same kind may replace", root.name);
                }
            }
        }
        while let Some(part) = parts.pop() {
            let Pattern::Apply(Application { id, operands, .. }) = part else { continue };
            let row = &intrinsics[*id];
            if row.eval().is_some() || row.role == Some("select") {
                parts.extend(operands);
            } else if self.matcher.pattern.count(part) != 1 {
                refuse!("`{}` has no `eval`, so a result may only repeat it from the pattern", row.name);
            }
        }
        Ok(())
    }
}
