//! `builder_methods!`: a typed method of the AIR builder for each instruction.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Ident, LitStr, Path, Token, parenthesized};

pub struct Rows(Vec<Row>);

struct Row {
    doc: LitStr,
    name: Ident,
    operands: Vec<(Ident, Ident)>,
    op: Path,
}

fn operand(input: ParseStream) -> syn::Result<(Ident, Ident)> {
    let (name, _, kind) = (input.parse()?, input.parse::<Token![:]>()?, input.parse()?);
    Ok((name, kind))
}

impl Parse for Rows {
    fn parse(input: ParseStream) -> syn::Result<Rows> {
        let mut rows = Vec::new();
        while !input.is_empty() {
            let (doc, name) = (input.parse()?, input.parse()?);
            let list;
            parenthesized!(list in input);
            let operands = list.parse_terminated(operand, Token![,])?.into_iter().collect();
            let (_, op, _) = (input.parse::<Token![=]>()?, input.parse()?, input.parse::<Token![;]>()?);
            rows.push(Row { doc, name, operands, op });
        }
        Ok(Rows(rows))
    }
}

/// The Rust type of an operand, and how the builder turns it into part of an instruction.
fn argument(name: &Ident, kind: &Ident) -> (TokenStream, TokenStream) {
    let plain = |ty| (ty, quote!(#name.into()));
    match kind.to_string().as_str() {
        "Constant" => (quote!(impl Into<Constant>), quote!(self.body.constants.operand(#name.into()))),
        "Symbol" => (quote!(impl Into<Symbol>), quote!(Operand::from(#name.into()))),
        "Callee" => (quote!(impl Into<Callee>), quote!(Operand::from(#name.into()))),
        "Labels" => (quote!(&[Label]), quote!(self.label_list(#name).into())),
        "String" => (quote!(&str), quote!(self.intern(#name).into())),
        "Label" => plain(quote!(Label)),
        "Number" => plain(quote!(u32)),
        "Trap" => plain(quote!(TrapKind)),
        _ => {
            let id = quote::format_ident!("{kind}Id");
            plain(quote!(#id))
        }
    }
}

pub fn expand(rows: Rows) -> TokenStream {
    let methods = rows.0.iter().map(|Row { doc, name, operands, op }| {
        let names = operands.iter().map(|operand| &operand.0);
        let (types, values): (Vec<_>, Vec<_>) =
            operands.iter().map(|(name, kind)| argument(name, kind)).unzip();
        quote! {
            #[doc = #doc]
            #[inline]
            pub fn #name(&mut self, #(#names: #types),*) -> &mut Self {
                let inst = Inst::new(#op, &[#(#values),*]);
                self.append(inst)
            }
        }
    });
    quote!(impl BodyBuilder<'_> { #(#methods)* })
}
