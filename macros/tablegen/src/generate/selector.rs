//! The instruction selector: a function per intrinsic that tries its rules in order.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::matcher::{Condition, condition, constant_bits, value_of};
use super::target::set;
use super::tokens::{constant, constant_of, identifier, intrinsic, record, trap_kind, wrap};
use crate::model::intrinsics::Intrinsic;
use crate::model::target::Target;
use crate::model::target::rows::{Row, Twin};
use crate::model::target::select::{Argument, Constant, Fit, Outcome, Rule, Step};

/// What the code for one target is made from.
struct Model<'a> {
    target: &'a Target,
    intrinsics: &'a [Intrinsic],
}

pub fn selector(target: &Target, intrinsics: &[Intrinsic]) -> TokenStream {
    let (model, rules) = (&Model { target, intrinsics }, &target.rules);
    let listed = rules.iter().map(|rule| {
        record!(Rule {
            name: format!("{}: {}", rule.location, rule.written),
            root: intrinsic(&intrinsics[rule.matcher.root()].name),
            takes_any_operands: rule.matcher.takes_any_operands(),
            needs: features(&rule.needs),
        })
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

fn features(needs: &[usize]) -> TokenStream {
    wrap("Features", set(needs.iter().copied()))
}

/// The function `name`, which hands a value to the `wanted` rules of its intrinsic.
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

/// An `if` for each variant of a rule, which emits its instructions and returns.
fn attempt(model: &Model, index: usize, rule: &Rule) -> TokenStream {
    let needs = features(&rule.needs);
    let features = (!rule.needs.is_empty()).then(|| quote!(m.has_features(#needs) &&));
    let width =
        (rule.is_on_vectors() && !rule.doubles).then(|| quote!(!m.has_features(Features::DOUBLED) &&));
    let constants = rule.constants.iter().enumerate().map(|(index, it)| constant_test(model, index, it));
    let constants = TokenStream::from_iter(constants);
    let temporaries = rule.temporaries.iter().enumerate().map(|(index, class)| {
        let name = format_ident!("t{index}");
        quote!(let #name = m.whole_temporary(#class);)
    });
    let steps = (0..rule.steps.len()).map(|place| Emission::new(model.target, rule, place).code());
    let result = match rule.outcome {
        Outcome::Value => quote!(()),
        Outcome::Alias(variable) => value_of(variable).into_token_stream(),
        Outcome::Condition(index) => quote!(Cond(#index as u8)),
    };
    let body = quote!(m.fired(&FIRED[#index]); #(#temporaries)* #(#steps)* return Some(#result););
    let variants = rule.matcher.variants(model.intrinsics).into_iter().map(|pattern| {
        let Condition { test, inner } = condition(&rule.matcher, &pattern, model.intrinsics);
        quote!(if #features #width #test #constants { #(m.absorb(#inner);)* #body })
    });
    variants.collect()
}

/// The name that generated code gives to the bits of a rule's constant.
fn bits_of(constant: usize) -> Ident {
    format_ident!("k{constant}")
}

/// Further terms of a rule's condition: the constant can be computed, and fits where it goes.
fn constant_test(model: &Model, index: usize, Constant { expression, ty, fit }: &Constant) -> TokenStream {
    let (name, bits) = (bits_of(index), constant_bits(expression, model.intrinsics));
    let fits = fit.map(|fit| match fit {
        Fit::Range(low, high) => quote!(&& (#low..=#high).contains(&signed(#ty, #name))),
        Fit::Operand { row, place } => {
            let id = constant_of("row", &model.target.rows[row].name);
            quote!(&& rule(#id, #place).takes(signed(#ty, #name)))
        }
    });
    quote!(&& let Some(#name) = #bits #fits)
}

fn register(argument: &Argument) -> TokenStream {
    match argument {
        Argument::Variable(index) => wrap("m.reg", value_of(*index)),
        Argument::Temporary(index) => format_ident!("t{index}").into_token_stream(),
        Argument::Out(index @ 1..) => quote!(m.further_result(#index)),
        _ => quote!(own(root)),
    }
}

/// The name that generated code gives to an operand of the instruction that it is about to emit.
fn operand_name(index: usize) -> Ident {
    format_ident!("o{index}")
}

/// One step of a rule, whose code is being written.
struct Emission<'a> {
    target: &'a Target,
    rule: &'a Rule,
    step: &'a Step,
    row: &'a Row,
    /// Whether a load may become one of its operands: it has no memory of its own, and no trap comes before it.
    takes_load: bool,
}

impl<'a> Emission<'a> {
    fn new(target: &'a Target, rule: &'a Rule, place: usize) -> Emission<'a> {
        let step = &rule.steps[place];
        let is_after_trap =
            rule.steps[..place].iter().any(|earlier| target.rows[earlier.row].kind == "trap_if");
        let has_memory =
            step.operands.iter().any(|it| matches!(it, Argument::Address { .. } | Argument::Helper(..)));
        Emission {
            target,
            rule,
            step,
            row: &target.rows[step.row],
            takes_load: !is_after_trap && !has_memory,
        }
    }

    /// Whether a load that gives the variable may join this instruction.
    fn may_fold(&self, variable: usize) -> bool {
        self.takes_load && self.rule.uses(variable) == 1
    }

    fn code(&self) -> TokenStream {
        let (choice, operands) = (self.choice(), &self.step.operands);
        let commute = match operands[..] {
            [_, Argument::Variable(left), Argument::Variable(right)]
                if self.row.commutative && self.may_fold(left) && self.may_fold(right) =>
            {
                let (left, right) = (value_of(left), value_of(right));
                quote!(let (#left, #right) = m.commute(#left, #right, rule(chosen, 2));)
            }
            _ => quote!(),
        };
        // Later operands have first claim on memory, and the flags are set last of all.
        let mut order = Vec::from_iter((0..operands.len()).rev());
        order.sort_by_key(|&index| matches!(operands[index], Argument::Truth(_)));
        let definitions = order.iter().map(|&index| {
            let (name, value) = (operand_name(index), self.operand(index));
            quote!(let #name = #value;)
        });
        let names = (0..operands.len()).map(operand_name);
        quote!(let chosen = #choice; #commute #(#definitions)* m.emit(chosen, &[#(#names),*]);)
    }

    /// The best twin of the row that the processor has, or else the row itself.
    fn choice(&self) -> TokenStream {
        let twins = self.row.twins.iter().filter(|(kind, _)| *kind == Twin::Vex || self.rule.doubles);
        let twins = twins.map(|&(_, index)| {
            let twin = &self.target.rows[index];
            let (needs, id) = (features(&twin.needs), constant_of("row", &twin.name));
            quote!(if m.has_features(#needs) { #id } else)
        });
        let id = constant_of("row", &self.row.name);
        quote!(#(#twins)* { #id })
    }

    fn operand(&self, index: usize) -> TokenStream {
        match &self.step.operands[index] {
            Argument::Variable(variable) => {
                let (value, may_fold) = (value_of(*variable), self.may_fold(*variable));
                // An instruction has one operand in memory.
                let later = index + 1..self.row.operands.len();
                let rivals = later.filter(|&it| self.row.operands[it].memory.is_some()).map(operand_name);
                quote!(m.operand(#value, rule(chosen, #index), #may_fold #(&& !#rivals.is_memory())*))
            }
            Argument::Constant(constant) => {
                let (bits, ty) = (bits_of(*constant), self.rule.constants[*constant].ty);
                if ty.is_wide() {
                    quote!(m.wide_literal(#ty, #bits))
                } else {
                    quote!(m.literal(#ty, #bits, rule(chosen, #index)))
                }
            }
            Argument::Condition(condition) => quote!(Operand::Cond(Cond(#condition as u8))),
            Argument::Truth(variable) => wrap("Operand::Cond", wrap("m.condition", value_of(*variable))),
            Argument::Trap(kind) => wrap("m.trap", trap_kind(kind)),
            Argument::Helper(name, values) => {
                let (name, values) = (identifier(name), values.iter().map(|&value| value_of(value)));
                quote!(m.#name(#(#values),*))
            }
            Argument::Address { base, index, scale, displacement } => {
                let [base, index] =
                    [base, index].map(|part| part.as_deref().map_or(quote!(Reg::NONE), register));
                let bits = |constant| bits_of(constant).into_token_stream();
                let scale = scale.map_or(quote!(1), bits);
                let displacement = displacement.map_or(quote!(0), bits);
                let address = record!(Address {
                    base,
                    index,
                    scale: quote!(#scale as u8),
                    displacement: quote!(#displacement as i32)
                });
                wrap("Operand::Mem", address)
            }
            other => wrap("Operand::Reg", register(other)),
        }
    }
}
