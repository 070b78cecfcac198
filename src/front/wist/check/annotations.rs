//! The types that a text can name.

use super::*;
use crate::front::wist::ValueType;
use crate::front::wist::rows::{DECIMALS, type_named};

/// The types that are neither among `NUMBERS` nor the host's.
const OTHER_TYPES: [Type; 4] = [Type::Dec, Type::Bool, Type::Str, Type::Date];

impl<'a> Globals<'a> {
    /// The type that the text at `span` names.
    pub(super) fn annotation(&self, span: Span, errors: &mut Vec<Diagnostic>) -> Kind<'a> {
        let name = slice(self.text, span);
        let plain = type_named(name).filter(|&ty| OTHER_TYPES.contains(&ty) || Kind::Plain(ty).is_number());
        // A host's type that is called `date` or `decimal` comes before Wist's.
        let may_be_hosts = plain.is_none_or(|ty| matches!(ty, Type::Dec | Type::Date));
        let hosts =
            if may_be_hosts { &self.host_types.get_or_init(|| self.find_host_types())[..] } else { &[] };
        let known = hosts.iter().find(|host| host.0 == name).map(|host| host.1).or(plain.map(Kind::Plain));
        if known.is_none() && errors.len() < MOST_ERRORS {
            errors.push(unknown_type(name, span, hosts));
        }
        known.unwrap_or_default()
    }

    /// The named objects and records that the inputs and the host's functions lead to.
    fn find_host_types(&self) -> Vec<(&'a str, Kind<'a>)> {
        let Environment { inputs, functions, .. } = self.environment;
        let in_functions =
            functions.iter().flat_map(|function| function.params.iter().chain(&function.result));
        let mut pending = Vec::from_iter(inputs.iter().map(|input| &input.ty).chain(in_functions));
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(ty) = pending.pop() {
            match ty {
                ValueType::Object(name) => found.push((&**name, ty.into())),
                ValueType::Record(record) if seen.insert(record) => {
                    found.extend(record.name().map(|name| (name, ty.into())));
                    pending.extend(record.members().iter().map(|member| member.cell.payload.ty()));
                }
                ValueType::List(list) => pending.push(list.element().payload.ty()),
                ValueType::Optional(payload) => pending.push(payload.ty()),
                _ => {}
            }
        }
        found
    }
}

#[cold]
fn unknown_type(name: &str, span: Span, hosts: &[(&str, Kind)]) -> Diagnostic {
    let numbers = NUMBERS.iter().flat_map(|number| [number.ty.name(), number.alias]);
    let plain = Vec::from_iter(numbers.chain(OTHER_TYPES.map(Type::name)));
    let listed = format!("the types are {}", plain.join(", "));
    if name.contains('.') {
        return error(Code::DotNet, format!("the .NET type `{name}` is not supported"), span, listed);
    }
    let all = plain.into_iter().chain([DECIMALS.alias]).chain(hosts.iter().map(|host| host.0));
    let hint = did_you_mean(name, all).unwrap_or(listed);
    error(Code::UnknownName, format!("there is no type `{name}`"), span, hint)
}
