//! The instruction selector: a function per intrinsic that tries its rules in order.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::matcher::{condition, constant_bits, value_of};
use super::target::{class, set};
use super::{constant, identifier, type_path, variant};
use crate::model::intrinsics::Intrinsic;
use crate::model::target::Target;
use crate::model::target::rows::Twin;
use crate::model::target::select::{Argument, Fit, Outcome, Rule, Step};

/// What the code for one target is made from.
struct Model<'a> {
    target: &'a Target,
    intrinsics: &'a [Intrinsic],
}

pub fn selector(target: &Target, intrinsics: &[Intrinsic]) -> TokenStream {
    let (model, rules) = (&Model { target, intrinsics }, &target.rules);
    let listed = rules.iter().map(|rule| {
        let (name, needs) = (format!("{}: {}", rule.location, rule.written), set(rule.needs.iter().copied()));
        let root = constant(&intrinsics[rule.matcher.root()].name);
        let general = rule.matcher.takes_any_operands();
        quote!(Rule { name: #name, root: Intrinsic::#root, takes_any_operands: #general, needs: Features(#needs) })
    });
    let functions = [
        dispatch(model, "value", quote!(()), |rule| rule.outcome == Outcome::Value),
        dispatch(model, "alias", quote!(Value), |rule| matches!(rule.outcome, Outcome::Alias(_))),
        dispatch(model, "condition", quote!(Cond), |rule| {
            rule.is_condition() && rule.matcher.results.len() == 1
        }),
        dispatch(model, "flagged", quote!(Cond), |rule| {
            rule.is_condition() && rule.matcher.results.len() > 1
        }),
    ];
    let items = quote! {
        use std::sync::atomic::AtomicBool;

        use super::{TARGET, row};
        use crate::catalog::{Intrinsic, TrapKind, Type};
        use crate::codegen::Features;
        use crate::codegen::select::{Rule, Rules, Selector, own, signed};
        use crate::mir::{Address, Class, Cond, Operand, OperandRule, Reg, Row};
        use crate::ssa::Value;

        pub(super) static RULES: Rules = Rules { value, alias, condition, flagged, all: LISTED, fired: &FIRED };

        static FIRED: [AtomicBool; LISTED.len()] = [const { AtomicBool::new(false) }; _];

        #[inline(always)]
        fn rule(row: Row, place: usize) -> &'static OperandRule {
            &TARGET.row(row).operands[place]
        }

        const LISTED: &[Rule] = &[#(#listed),*];
        #(#functions)*
    };
    quote! {
        /// The selection rules. Each is written out in full, whatever it leaves unused.
        #[allow(clippy::all, unused_variables, irrefutable_let_patterns)]
        mod select { #items }
    }
}

fn dispatch(model: &Model, name: &str, result: TokenStream, wanted: fn(&Rule) -> bool) -> TokenStream {
    let mut by_root: BTreeMap<usize, Vec<TokenStream>> = BTreeMap::new();
    for (index, rule) in model.target.rules.iter().enumerate().filter(|(_, rule)| wanted(rule)) {
        by_root.entry(rule.matcher.root()).or_default().push(attempt(model, index, rule));
    }
    let intrinsics = || by_root.keys().map(|&root| &model.intrinsics[root].name);
    let functions: Vec<Ident> = intrinsics().map(|root| identifier(&format!("{name}_of_{root}"))).collect();
    let (name, ids, attempts) = (identifier(name), intrinsics().map(|root| constant(root)), by_root.values());
    quote! {
        #[inline]
        fn #name(m: &mut Selector, root: Value) -> Option<#result> {
            match m.intrinsic(root) { #(Intrinsic::#ids => #functions(m, root),)* _ => None }
        }
        #(fn #functions(m: &mut Selector, root: Value) -> Option<#result> { #(#attempts)* None })*
    }
}

fn attempt(model: &Model, index: usize, rule: &Rule) -> TokenStream {
    let needs = set(rule.needs.iter().copied());
    let features = (needs != 0).then(|| quote!(m.has_features(Features(#needs)) &&));
    let width =
        (rule.is_on_vectors() && !rule.doubles).then(|| quote!(!m.has_features(Features::DOUBLED) &&));
    let constants = rule.constants.iter().enumerate().map(|(index, (expression, ty, fit))| {
        let (name, bits, ty) =
            (format_ident!("k{index}"), constant_bits(expression, model.intrinsics), type_path(*ty));
        let fits = fit.map(|fit| match fit {
            Fit::Range(low, high) => quote!(&& (#low..=#high).contains(&signed(#ty, #name))),
            Fit::Operand { row, place } => {
                let id = constant(&model.target.rows[row].name);
                quote!(&& rule(row::#id, #place).takes(signed(#ty, #name)))
            }
        });
        quote!(&& let Some(#name) = #bits #fits)
    });
    let constants = quote!(#(#constants)*);
    let temporaries = rule.temporaries.iter().enumerate().map(|(index, &is_vector)| {
        let (name, class) = (format_ident!("t{index}"), class(is_vector));
        quote!(let #name = m.whole_temporary(#class);)
    });
    let steps = rule.steps.iter().enumerate().map(|(place, each)| step(model, rule, each, place));
    let result = match rule.outcome {
        Outcome::Value => quote!(()),
        Outcome::Alias(variable) => value_of(variable).into_token_stream(),
        Outcome::Condition(index) => quote!(Cond(#index as u8)),
    };
    let body = quote!(m.fired(&FIRED[#index]); #(#temporaries)* #(#steps)* return Some(#result););
    let variants = rule.matcher.variants(model.intrinsics).into_iter().map(|pattern| {
        let mut inner = Vec::new();
        let matches = condition(&rule.matcher, &pattern, model.intrinsics, &mut inner);
        quote!(if #features #width #matches #constants { #(m.absorb(#inner);)* #body })
    });
    quote!(#(#variants)*)
}

fn mentions(argument: &Argument, variable: usize) -> usize {
    match argument {
        Argument::Variable(own) | Argument::Truth(own) => usize::from(*own == variable),
        Argument::Helper(_, values) => values.iter().filter(|&&own| own == variable).count(),
        Argument::Address { base, index, .. } => {
            base.iter().chain(index.iter().map(|it| &it.0)).map(|it| mentions(it, variable)).sum()
        }
        _ => 0,
    }
}

fn register(argument: &Argument) -> TokenStream {
    match argument {
        Argument::Variable(index) => {
            let value = value_of(*index);
            quote!(m.reg(#value))
        }
        Argument::Temporary(index) => format_ident!("t{index}").into_token_stream(),
        Argument::Out(index @ 1..) => quote!(m.further_result(#index)),
        _ => quote!(own(root)),
    }
}

fn step(model: &Model, rule: &Rule, step: &Step, place: usize) -> TokenStream {
    let row = &model.target.rows[step.row];
    let twins = row.twins.iter().filter(|twin| twin.0 == Twin::Vex || rule.doubles).map(|&(_, index)| {
        let twin = &model.target.rows[index];
        let (needs, id) = (set(twin.needs.iter().copied()), constant(&twin.name));
        quote!(if m.has_features(Features(#needs)) { row::#id } else)
    });
    let id = constant(&row.name);
    let choice = quote!(let chosen = #(#twins)* { row::#id };);
    // A load may join the one instruction that uses it, if no trap would come between them.
    let is_after_trap =
        rule.steps[..place].iter().any(|earlier| model.target.rows[earlier.row].kind == "trap_if");
    let has_memory = step
        .operands
        .iter()
        .any(|argument| matches!(argument, Argument::Address { .. } | Argument::Helper(..)));
    let may_fold = |variable: usize| {
        let uses: usize =
            rule.steps.iter().flat_map(|step| &step.operands).map(|it| mentions(it, variable)).sum();
        uses == 1 && !is_after_trap && !has_memory
    };
    let commute = match step.operands[..] {
        [_, Argument::Variable(left), Argument::Variable(right)]
            if row.commutative && may_fold(left) && may_fold(right) =>
        {
            let (left, right) = (value_of(left), value_of(right));
            quote!(let (#left, #right) = m.commute(#left, #right, rule(chosen, 2));)
        }
        _ => quote!(),
    };
    let names: Vec<Ident> = (0..step.operands.len()).map(|index| format_ident!("o{index}")).collect();
    let constant_of = |index: &usize| (format_ident!("k{index}"), type_path(rule.constants[*index].1));
    // Later operands have first claim on memory, and the flags are set last of all.
    let mut order: Vec<usize> = (0..names.len()).rev().collect();
    order.sort_by_key(|&index| matches!(step.operands[index], Argument::Truth(_)));
    let operands = order.iter().map(|&index| {
        let value = match &step.operands[index] {
            Argument::Variable(variable) => {
                let (value, may_fold) = (value_of(*variable), may_fold(*variable));
                let rivals = (index + 1..names.len()).filter(|&later| row.operands[later].memory.is_some()).map(|later| &names[later]);
                quote!(m.operand(#value, rule(chosen, #index), #may_fold #(&& !#rivals.is_memory())*))
            }
            Argument::Constant(constant) if rule.constants[*constant].1.is_wide() => {
                let (bits, ty) = constant_of(constant);
                quote!(m.wide_literal(#ty, #bits))
            }
            Argument::Constant(constant) => {
                let (bits, ty) = constant_of(constant);
                quote!(m.literal(#ty, #bits, rule(chosen, #index)))
            }
            Argument::Condition(condition) => quote!(Operand::Cond(Cond(#condition as u8))),
            Argument::Truth(variable) => {
                let value = value_of(*variable);
                quote!(Operand::Cond(m.condition(#value)))
            }
            Argument::Trap(kind) => {
                let kind = variant(kind);
                quote!(m.trap(TrapKind::#kind))
            }
            Argument::Helper(name, values) => {
                let (name, values) = (identifier(name), values.iter().map(|&value| value_of(value)));
                quote!(m.#name(#(#values),*))
            }
            Argument::Address { base, index, displacement } => {
                let [base, scaled] = [base.as_deref(), index.as_ref().map(|it| &*it.0)].map(|it| it.map_or(quote!(Reg::NONE), register));
                let number = |constant: Option<usize>, default| constant.as_ref().map(constant_of).map_or(default, |it| it.0.into_token_stream());
                let (scale, displacement) = (number(index.as_ref().and_then(|it| it.1), quote!(1)), number(*displacement, quote!(0)));
                quote!(Operand::Mem(Address { base: #base, index: #scaled, scale: #scale as u8, displacement: #displacement as i32 }))
            }
            other => {
                let reg = register(other);
                quote!(Operand::Reg(#reg))
            }
        };
        let name = &names[index];
        quote!(let #name = #value;)
    });
    quote!(#choice #commute #(#operands)* m.emit(chosen, &[#(#names),*]);)
}
