//! What can be read off a kernel file: the signatures of its launchers, its entries, and its safety.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use serde_json::{json, Map, Value};
use syn::visit::Visit;
use syn::{
    FnArg, GenericArgument, GenericParam, Item, ItemFn, PathArguments, Signature, Type, TypeParamBound, WherePredicate,
};

use crate::modules::{has_attribute, FileModules};
use crate::outputs::stray_uses;

/// `null` if the file does not parse, which rustc explains better.
pub fn outline(source: &str) -> Value {
    let Ok(file) = syn::parse_file(source) else {
        return Value::Null;
    };
    let mut launchers = Map::new();
    let mut in_place = Map::new();
    for item in &file.items {
        match item {
            Item::Fn(f) if f.sig.ident == "launch" || f.sig.ident == "launch_auto" => {
                launchers.insert(f.sig.ident.to_string(), signature(&f.sig));
            }
            Item::Const(constant) if constant.ident == "IN_PLACE" => {
                let mut names = Strings::default();
                names.visit_expr(&constant.expr);
                in_place.extend(names.0.chunks_exact(2).map(|pair| (pair[0].clone(), json!(pair[1]))));
            }
            _ => {}
        }
    }
    let mut contents = Contents::default();
    contents.visit_file(&file);
    let looks_safe = !contents.reads_other_files && !may_be_unsafe(file.to_token_stream());
    let stray = if looks_safe { stray_uses(&file) } else { Vec::new() };
    let modules = json!(FileModules::of(&file).extents().collect::<Vec<_>>());
    json!({
        "launchers": launchers,
        "in_place": in_place,
        "entries": contents.entries,
        "modules": modules,
        "safe": looks_safe && stray.is_empty(),
        "stray_uses": stray,
    })
}

#[derive(Default)]
struct Strings(Vec<String>);

impl Visit<'_> for Strings {
    fn visit_lit_str(&mut self, literal: &syn::LitStr) {
        self.0.push(literal.value());
    }
}

#[derive(Default)]
struct Contents {
    /// The line of each entry, and the names of its generics and parameters.
    entries: Map<String, Value>,
    reads_other_files: bool,
}

impl Visit<'_> for Contents {
    fn visit_item_fn(&mut self, function: &ItemFn) {
        if has_attribute(&function.attrs, "entry") {
            let name = &function.sig.ident;
            let line = name.span().start().line;
            let generics = function.sig.generics.params.iter().flat_map(generic_names);
            let entry = json!({
                "line": line,
                "generics": generics.collect::<Vec<_>>(),
                "parameters": function.sig.inputs.iter().map(parameter_name).collect::<Vec<_>>(),
            });
            self.entries.insert(name.to_string(), entry);
        }
        syn::visit::visit_item_fn(self, function);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.reads_other_files |= module.content.is_none();
        syn::visit::visit_item_mod(self, module);
    }
}

/// Goes by tokens, so that comments and strings do not count and the insides of macros do.
/// A `cuda_tile` attribute declares a raw operation, or hides a function's body from rustc.
fn may_be_unsafe(tokens: TokenStream) -> bool {
    let mut after_include = false;
    tokens.into_iter().any(|token| {
        let found = match &token {
            TokenTree::Group(group) => may_be_unsafe(group.stream()),
            TokenTree::Ident(word) => word == "unsafe" || word == "cuda_tile",
            TokenTree::Punct(mark) => after_include && mark.as_char() == '!',
            TokenTree::Literal(_) => false,
        };
        after_include = matches!(&token, TokenTree::Ident(word) if word == "include");
        found
    })
}

/// An array generic takes a place in a plan for each of its elements.
fn generic_names(generic: &GenericParam) -> Vec<String> {
    match generic {
        GenericParam::Lifetime(_) => vec![],
        GenericParam::Type(ty) => vec![ty.ident.to_string()],
        GenericParam::Const(syn::ConstParam { ident, ty: Type::Array(array), .. }) => {
            let length = array.len.to_token_stream().to_string().parse().unwrap_or(0u8);
            (0..length).map(|index| format!("{ident}[{index}]")).collect()
        }
        GenericParam::Const(constant) => vec![constant.ident.to_string()],
    }
}

fn parameter_name(input: &FnArg) -> String {
    match input {
        FnArg::Typed(typed) => match &*typed.pat {
            syn::Pat::Ident(pattern) => pattern.ident.to_string(),
            other => other.to_token_stream().to_string(),
        },
        FnArg::Receiver(_) => "self".to_string(),
    }
}

fn signature(signature: &Signature) -> Value {
    let parameter = |input: &FnArg| {
        let FnArg::Typed(typed) = input else {
            return json!({"name": "self", "kind": "other", "element": "Self"});
        };
        let (kind, element) =
            classify(&typed.ty, signature).unwrap_or_else(|| ("other", typed.ty.to_token_stream().to_string()));
        json!({"name": parameter_name(input), "kind": kind, "element": element})
    };
    let generics = signature.generics.type_params();
    json!({
        "line": signature.ident.span().start().line,
        "generics": generics.map(|generic| generic.ident.to_string()).collect::<Vec<_>>(),
        "parameters": signature.inputs.iter().map(parameter).collect::<Vec<_>>(),
    })
}

/// The kind of a parameter, and the name of its element type.
fn classify(ty: &Type, signature: &Signature) -> Option<(&'static str, String)> {
    match ty {
        Type::Paren(inner) => classify(&inner.elem, signature),
        Type::Reference(reference) => match &*reference.elem {
            Type::Slice(slice) => match classify(&slice.elem, signature)? {
                ("array", element) => Some(("list", element)),
                _ => None,
            },
            target if reference.mutability.is_some() => Some(("output", array_element(target, signature)?)),
            target => Some(("array", array_element(target, signature)?)),
        },
        Type::Path(path) => {
            let last = path.path.segments.last()?;
            match first_type_argument(&last.arguments) {
                None => Some(("scalar", last.ident.to_string())),
                Some(inner) if last.ident == "Option" => match classify(inner, signature)? {
                    ("array", element) => Some(("optional", element)),
                    ("output", element) => Some(("optional_output", element)),
                    _ => None,
                },
                Some(_) => None,
            }
        }
        _ => None,
    }
}

/// The `T` of `impl Array<T>`, or of a generic that has such a bound.
fn array_element(ty: &Type, signature: &Signature) -> Option<String> {
    let bounds: Vec<&TypeParamBound> = match ty {
        Type::Paren(inner) => return array_element(&inner.elem, signature),
        Type::ImplTrait(anonymous) => anonymous.bounds.iter().collect(),
        Type::Path(path) => {
            let generics = &signature.generics;
            let inline = generics.params.iter().filter_map(|generic| match generic {
                GenericParam::Type(t) if path.path.is_ident(&t.ident) => Some(&t.bounds),
                _ => None,
            });
            let clauses = generics.where_clause.iter().flat_map(|w| &w.predicates);
            let apart = clauses.filter_map(|clause| match clause {
                WherePredicate::Type(t) if t.bounded_ty == *ty => Some(&t.bounds),
                _ => None,
            });
            inline.chain(apart).flatten().collect()
        }
        _ => return None,
    };
    bounds.into_iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else {
            return None;
        };
        let name = bound.path.segments.last()?;
        let Type::Path(element) = first_type_argument(&name.arguments)? else {
            return None;
        };
        let element = element.path.segments.last()?.ident.to_string();
        (name.ident == "Array" || name.ident == "ArrayMut").then_some(element)
    })
}

fn first_type_argument(arguments: &PathArguments) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = arguments else {
        return None;
    };
    arguments.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}
