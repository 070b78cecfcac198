//! Rewrite rules: families expanded, both sides typed, and each rule shown to simplify and to be reachable.

use super::family;
use super::intrinsics::{self, Intrinsic, Meaning};
use super::pattern::Matcher;
use super::tree::{Application, Pattern, Variable};
use super::types::Type;
use super::{choice, split_list, word};
use crate::error::{Checked, Locate, Location, Result, lookup, unique};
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

/// What must fall, in this order of importance: cycles, leaves, constants on the left, and operations whose
/// operands cannot be exchanged.
type Weight = [usize; 4];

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
            for member in family::members(&types, &Vec::new()).at(&table.at(&cycles))? {
                for name in &names {
                    let id = member.fill(name.get_ref()).and_then(|name| intrinsics::find(&name, intrinsics));
                    costs.push((id.at(&table.at(name))?, *cycles.get_ref(), table.at(name)));
                }
            }
        }
        for row in rewrite {
            let members = match choice(table, "key", &row.pairs, &intrinsics::PARTNERS)? {
                Some(key) => pairs(key, &row, intrinsics),
                None => family::members(&row.types, &row.each),
            };
            let members = members.at(&table.at(&row.doc))?;
            for text in &row.rules {
                let location = table.at(text);
                for member in &members {
                    let rule =
                        member.fill(text.get_ref()).and_then(|text| parse(text, &location, intrinsics));
                    rules.push(rule.at(&location)?);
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
        let before = rule.weight(&rule.matcher.pattern, &cycles, intrinsics);
        let after = rule.results.iter().map(|it| rule.weight(it, &cycles, intrinsics)).fold([0; 4], add);
        if after >= before {
            let (text, before, after) = (&rule.text, before[0], after[0]);
            return Err(rule
                .location
                .error(format!("`{text}` does not simplify: {before} cycles become {after}")));
        }
        let mut earlier = rules[..index].iter().filter(|earlier| earlier.helper.is_none());
        if let Some(earlier) = earlier.find(|earlier| earlier.matcher.shadows(&rule.matcher, intrinsics)) {
            let (text, by, at) = (&rule.text, &earlier.text, &earlier.location);
            return Err(rule.location.error(format!("`{text}` is shadowed by `{by}` at {at}")));
        }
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
        return Err(format!("`pairs` needs `types` that have an intrinsic with a `{key}`, and no `each`"));
    }
    family::members(&[], &each)
}

fn parse(text: String, location: &Location, intrinsics: &[Intrinsic]) -> Checked<Rule> {
    let (pattern, rest) = text.split_once(" => ").ok_or("a rule is written `PATTERN => RESULT`")?;
    let (rest, helper) =
        rest.split_once(" with ").map_or((rest, None), |(rest, helper)| (rest, Some(helper)));
    let (result, guard) = rest.split_at(rest.find(" if ").unwrap_or(rest.len()));
    let mut matcher = Matcher::parse(&format!("{pattern}{guard}"), intrinsics)?;
    let helper = helper.map(|text| parse_helper(text, &mut matcher.variables)).transpose()?;
    let results = parse_results(result, &matcher, intrinsics)?;
    Ok(Rule { location: location.clone(), matcher, helper, results, text })
}

fn parse_results(text: &str, matcher: &Matcher, intrinsics: &[Intrinsic]) -> Checked<Vec<Pattern>> {
    let (parts, wanted) = (split_list(text), &matcher.results);
    let names = |types: &[Type]| Vec::from_iter(types.iter().map(|ty| ty.name)).join(", ");
    match parts[..] {
        [_, ..] if parts.len() == wanted.len() => {
            parts.iter().zip(wanted).map(|(part, &ty)| matcher.expression(part, ty, intrinsics)).collect()
        }
        [only] if wanted.is_empty() || only.contains('(') => match matcher
            .any_application(only, intrinsics)?
        {
            (result, found) if found == *wanted => Ok(vec![result]),
            (_, found) if wanted.is_empty() => {
                Err(format!("`{only}` is {}, but the pattern has no value", names(&found)))
            }
            (_, found) => {
                Err(format!("`{only}` gives ({}), but the pattern gives ({})", names(&found), names(wanted)))
            }
        },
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
            return Err(format!("`{name}` is defined twice"));
        }
        variables.push(Variable { name: name.to_owned(), ty: Type::parse(ty.trim())?, is_constant: true });
    }
    let defines = first..variables.len();
    if let Some(wide) = variables[first..].iter().chain([&variables[argument]]).find(|it| it.ty.is_wide()) {
        return Err(format!(
            "`{}` is a {}, and a helper's constants have at most 8 bytes",
            wide.name, wide.ty.name
        ));
    }
    if !HELPERS.contains(&(name, defines.len())) {
        return Err(format!("`{name}` does not give {} constants", defines.len()));
    }
    Ok(Helper { name, argument, defines })
}

fn add(a: Weight, b: Weight) -> Weight {
    std::array::from_fn(|index| a[index] + b[index])
}

impl Rule {
    fn weight(&self, side: &Pattern, cycles: &[u8], intrinsics: &[Intrinsic]) -> Weight {
        let is_constant = |part| self.matcher.is_constant(part, intrinsics);
        match side {
            Pattern::Apply(Application { id, operands, .. }) if !is_constant(side) => {
                let has_left_constant = operands.len() == 2 && is_constant(&operands[0]);
                let own =
                    [cycles[*id].into(), 0, has_left_constant.into(), (!intrinsics[*id].commutative).into()];
                let parts = operands.iter().map(|operand| self.weight(operand, cycles, intrinsics));
                parts.fold(own, add)
            }
            _ => [0, 1, 0, 0],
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
                    return Err(format!(
                        "`{}` changes state, which only a store of the same kind may replace",
                        root.name
                    ));
                }
            }
        }
        while let Some(part) = parts.pop() {
            let Pattern::Apply(Application { id, operands, .. }) = part else { continue };
            let row = &intrinsics[*id];
            if matches!(row.meaning, Meaning::Eval(..)) || row.role == Some("select") {
                parts.extend(operands);
            } else if self.matcher.pattern.count(part) != 1 {
                return Err(format!(
                    "`{}` has no `eval`, so a result may only repeat it from the pattern",
                    row.name
                ));
            }
        }
        Ok(())
    }
}
