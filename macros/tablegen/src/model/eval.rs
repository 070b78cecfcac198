//! The Rust expression in a row's `eval` or `run`.
//!
//! Rust checks integer overflow only in debug builds, so every operator that can overflow is replaced by
//! its wrapping form. Anything that is not known to be total counts as able to panic, hence to trap.

use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, UnOp, parse_quote};

use super::reach::{ATOMIC, Reach, is_among};
use crate::error::Checked;

pub struct Eval {
    pub written: String,
    pub expression: Expr,
    /// The kinds that `trap!` names.
    pub traps: Vec<String>,
    pub may_panic: bool,
    /// Whether `trap!`, `?` or `return` may end it early.
    pub may_leave: bool,
    /// Whether it names something of a crate other than the standard library, as `crate::gcd` does.
    pub calls_foreign: bool,
    pub reach: Reach,
    /// Present if it does nothing but apply one operator to some names.
    pub applied: Option<Applied>,
}

/// An operator on names or literals, as in `a + b` or `(a as u32 >> b) as i32`.
pub struct Applied {
    pub operator: String,
    pub operands: Vec<String>,
    /// The type that the first is cast to.
    pub first_cast: Option<String>,
}

/// What a path into the standard library can start with, besides `Atomic…`.
const STANDARD: &str =
    "std core bool char str f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize Ordering Option";

/// Functions and methods that return for every argument. A trailing `*` matches any ending.
const TOTAL: &str = "wrapping_add* wrapping_sub* wrapping_mul wrapping_neg wrapping_abs wrapping_shl wrapping_shr \
    wrapping_pow overflowing_add* overflowing_sub* overflowing_mul overflowing_neg overflowing_abs overflowing_shl \
    overflowing_shr overflowing_pow saturating_add* saturating_sub* saturating_mul saturating_neg saturating_abs \
    saturating_pow carrying_* borrowing_sub unbounded_* checked_* rotate_* count_* leading_* trailing_* is_* \
    to_bits from_bits cast_signed cast_unsigned from into swap_bytes reverse_bits to_be* to_le* to_ne_bytes from_be* \
    from_le* from_ne_bytes midpoint abs abs_diff unsigned_abs signum min max cmp total_cmp partial_cmp copysign \
    mul_add recip sqrt cbrt ceil floor trunc fract round round_ties_even pow powi powf exp exp2 exp_m1 ln ln_1p log \
    log2 log10 sin* cos* tan* asin* acos* atan* hypot to_degrees to_radians \
    unwrap_or unwrap_or_else unwrap_or_default map map_or then then_some ok len chars count contains starts_with \
    ends_with lane_of from_lanes map_lanes zip_lanes mask_lanes reduce_lanes \
    Some from_ptr cast read read_unaligned read_volatile write write_unaligned write_volatile";

/// Functions whose last argument is a function, which they call.
const CALL_BACK: &str =
    "map map_or then unwrap_or_else from_lanes map_lanes zip_lanes mask_lanes reduce_lanes";

/// These panic on overflow in debug builds alone, and have no wrapping stand-in here.
const BUILD_DEPENDENT: [&str; 6] =
    ["sum", "product", "next_power_of_two", "next_multiple_of", "debug_assert", "cfg"];

/// Functions that make an integer where there were only floats.
const MAKE_INTEGERS: [&str; 5] = ["to_bits", "from", "into", "len", "count"];

/// `has_integers` says whether any parameter or result is not a float, so that `/` may be an integer division.
pub fn parse(written: &str, has_integers: bool, is_run: bool) -> Checked<Eval> {
    let tokens: proc_macro2::TokenStream = format!("{{ {written}\n }}").parse().map_err(|_| {
        "this does not parse as a Rust expression: its brackets or quotes do not pair up, or a character is foreign to Rust"
    })?;
    let reach = Reach::of(tokens.clone());
    let mut expression: Expr =
        syn::parse2(tokens).map_err(|error| format!("this does not parse as a Rust expression: {error}"))?;
    let applied = syn::parse_str(written).ok().and_then(|whole| applied(&whole));
    let mut walk = Walk { has_integers, is_run, ..Walk::default() };
    walk.visit_expr_mut(&mut expression);
    let Walk { has_integers, divides, traps, may_panic, returns, calls_foreign, refusal, .. } = walk;
    if let Some(cause) = refusal {
        return Err(cause);
    }
    let may_panic = may_panic || calls_foreign || has_integers && divides;
    let may_leave = returns || !traps.is_empty();
    Ok(Eval {
        written: written.to_owned(),
        expression,
        traps,
        may_panic,
        may_leave,
        calls_foreign,
        reach,
        applied,
    })
}

/// The expression without the parentheses and casts around it, and the type of the outermost cast.
fn uncast(expression: &Expr) -> (&Expr, Option<String>) {
    match expression {
        Expr::Paren(inner) => uncast(&inner.expr),
        Expr::Cast(syn::ExprCast { expr, ty, .. }) => (uncast(expr).0, Some(quote!(#ty).to_string())),
        _ => (expression, None),
    }
}

fn applied(whole: &Expr) -> Option<Applied> {
    const METHODS: [(&str, &str); 5] =
        [("add", "+"), ("sub", "-"), ("mul", "*"), ("shl", "<<"), ("shr", ">>")];
    let (operator, operands) = match uncast(whole).0 {
        Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
            (quote!(#op).to_string(), vec![&**left, right])
        }
        Expr::Unary(syn::ExprUnary { op, expr, .. }) => (quote!(#op).to_string(), vec![&**expr]),
        Expr::MethodCall(call) => {
            let method = METHODS.iter().find(|it| call.method == format!("wrapping_{}", it.0))?;
            (method.1.to_owned(), [&*call.receiver].into_iter().chain(&call.args).collect())
        }
        _ => return None,
    };
    let spelling = |operand: &Expr| match operand {
        Expr::Lit(literal) => Some(quote!(#literal).to_string()),
        _ => name_of(operand),
    };
    let names = operands.iter().map(|operand| spelling(uncast(operand).0)).collect::<Option<_>>()?;
    Some(Applied { operator, operands: names, first_cast: uncast(operands[0]).1 })
}

/// Makes an expression's operators wrap, and notes how it may fail.
#[derive(Default)]
struct Walk {
    /// Whether it sees the context, as `cx`.
    is_run: bool,
    has_integers: bool,
    /// Whether it divides by something that could be zero.
    divides: bool,
    traps: Vec<String>,
    may_panic: bool,
    returns: bool,
    calls_foreign: bool,
    refusal: Option<String>,
}

/// The last segment of an expression that is a path.
fn name_of(expression: &Expr) -> Option<String> {
    let Expr::Path(path) = expression else { return None };
    Some(path.path.segments.last()?.ident.to_string())
}

impl Walk {
    fn calls(&mut self, name: String, last_argument: Option<&Expr>) {
        let last_name = last_argument.and_then(name_of);
        // `map(f)` may do whatever `f` does. A closure's body is walked.
        let passes_function = is_among(&name, CALL_BACK) && !matches!(last_argument, Some(Expr::Closure(_)));
        let is_atomic = is_among(&name, ATOMIC) && last_name.is_some_and(|it| it == "SeqCst");
        self.may_panic |= passes_function || !is_atomic && !is_among(&name, TOTAL);
        self.has_integers |= MAKE_INTEGERS.contains(&&*name);
        if BUILD_DEPENDENT.iter().any(|refused| name == *refused || name.starts_with(&format!("{refused}_")))
        {
            self.refusal = Some(format!("`{name}` behaves differently in debug and release builds"));
        }
    }

    fn divides(&mut self, divisor: &Expr) {
        let is_nonzero_literal = matches!(divisor, Expr::Lit(literal) if quote!(#literal).to_string() != "0");
        let text = quote!(#divisor).to_string().replace(' ', "");
        let is_float_lane = matches!(divisor, Expr::Call(_))
            && (text.starts_with("lane_of::<f32>(") || text.starts_with("lane_of::<f64>("));
        self.divides |= !is_nonzero_literal && !is_float_lane;
    }
}

/// The wrapping function for an operator, and whether the operator assigns.
fn wrapping(op: &BinOp) -> Option<(&'static str, bool)> {
    Some(match op {
        BinOp::Add(_) => ("add", false),
        BinOp::Sub(_) => ("sub", false),
        BinOp::Mul(_) => ("mul", false),
        BinOp::Shl(_) => ("shl", false),
        BinOp::Shr(_) => ("shr", false),
        BinOp::AddAssign(_) => ("add", true),
        BinOp::SubAssign(_) => ("sub", true),
        BinOp::MulAssign(_) => ("mul", true),
        BinOp::ShlAssign(_) => ("shl", true),
        BinOp::ShrAssign(_) => ("shr", true),
        _ => return None,
    })
}

impl VisitMut for Walk {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        match &*expression {
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
                if let Some((function, assigns)) = wrapping(op) {
                    let function = format_ident!("{function}");
                    let value: Expr = parse_quote!(wrapping::#function(#left, #right));
                    *expression = if assigns { parse_quote!(#left = #value) } else { value };
                } else if matches!(
                    op,
                    BinOp::Div(_) | BinOp::Rem(_) | BinOp::DivAssign(_) | BinOp::RemAssign(_)
                ) {
                    self.divides(right);
                }
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) if !matches!(**expr, Expr::Lit(_)) => {
                *expression = parse_quote!(wrapping::neg(#expr));
            }
            // The context's methods are Airloom's own, and do not panic.
            Expr::MethodCall(call)
                if name_of(&call.receiver).is_some_and(|name| name == "cx") && self.is_run => {}
            Expr::MethodCall(syn::ExprMethodCall { receiver, method, args, .. }) => {
                self.calls(method.to_string(), args.last());
                if method == "abs" || method == "pow" {
                    *expression = parse_quote!(wrapping::#method(#receiver, #args));
                }
            }
            Expr::Call(call) => match name_of(&call.func) {
                Some(name) => {
                    self.calls(name.clone(), call.args.last());
                    if name == "abs" || name == "pow" {
                        let (function, args) = (format_ident!("{name}"), &call.args);
                        *expression = parse_quote!(wrapping::#function(#args));
                    }
                }
                None => self.may_panic = true,
            },
            Expr::Path(syn::ExprPath { path, qself: None, .. }) if path.segments.len() > 1 => {
                let first = path.segments[0].ident.to_string();
                self.calls_foreign |= !is_among(&first, STANDARD) && !first.starts_with("Atomic");
            }
            Expr::Index(_) => self.may_panic = true,
            Expr::Try(_) | Expr::Return(_) => self.returns = true,
            Expr::Cast(syn::ExprCast { ty, .. }) => {
                self.has_integers |= !matches!(&*quote!(#ty).to_string(), "f32" | "f64");
            }
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(_), .. }) => self.has_integers = true,
            _ => {}
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        match call.path.get_ident().map(ToString::to_string).unwrap_or_default() {
            name if name == "trap" => self.traps.push(call.tokens.to_string()),
            name => self.calls(name, None),
        }
    }
}

#[test]
fn a_division_may_panic_only_where_it_may_be_of_integers() {
    let may_panic = |written| parse(written, false, false).unwrap().may_panic;
    assert!(
        !may_panic("a / b") && !may_panic("(a as f64 / b) as f32") && !may_panic("(a as i64 / 2) as f64")
    );
    assert!(
        may_panic("(a as i64 / b as i64) as f64") && may_panic("f64::from_bits(a.to_bits() % b.to_bits())")
    );
    assert!(!may_panic("from_lanes(|i| lane_of::<f32>(a, i) / lane_of::<f32>(b, i + 1))"));
    assert!(may_panic("from_lanes(|i| lane_of::<i32>(a, i) / lane_of::<i32>(b, i + 1))"));
    assert!(may_panic("let n = if a < b { 0 } else { 1 }; (1 / n) as f64"));
}

#[test]
fn a_call_may_panic_unless_it_is_known_to_be_total() {
    let may_panic = |written| parse(written, true, false).unwrap().may_panic;
    let total =
        ["a.overflowing_add(b)", "a.midpoint(b)", "a.checked_div(b).map_or(0, |q| q)", "a.load(SeqCst)"];
    assert_eq!(total.into_iter().find(|&it| may_panic(it)), None);
    let partial = [
        "a.overflowing_div(b)",
        "a.wrapping_rem(b)",
        "a.map_or(0, f)",
        "a.load(Release)",
        "cx.f()",
        "crate::min(a)",
    ];
    assert_eq!(partial.into_iter().find(|&it| !may_panic(it)), None);
}
