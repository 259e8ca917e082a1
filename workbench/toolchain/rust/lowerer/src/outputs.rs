//! Holds a safe file to the uses of an output that stay within the block's own pieces.
//!
//! To rustc a `&mut Tensor` is also a `&Tensor`, through which cutile reads any tile. So each mention of an output
//! must be one that is listed here. This goes by the text, so it covers the arms that no launch compiles.

use std::collections::HashSet;
use std::sync::LazyLock;

use cutile::cutile_compiler::registry::CUTILE_MODULES;
use cutile::cutile_compiler::type_aliases::{collect_type_aliases, normalize_item_fn_param_type_aliases};
use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, FnArg, Ident, Item, ItemFn, Pat, Token, Type, UnOp};

use crate::modules::has_attribute;

/// These keep an access within the block's pieces, or read only a size, a stride or a token.
const FUNCTIONS: &str = "load_own load_own_after load_own_permuted load_own_permuted_after \
    store_own store_own_after store_own_permuted store_own_permuted_after \
    own1 own2 own3 own_row own1_in_turn own2_in_turn own3_in_turn mapped_tile store_mapped store_mapped_after \
    store_piece store_in_piece own_element own_element_in_turn own_column own_in_row own_row_in_turn \
    own_column_in_turn own_row3 own_column3 load_for_update stride count_tiles num_tiles get_tensor_shape \
    get_tensor_shape_meta get_tensor_token";
const METHODS: &str = "shape token iter_indices iter_indices_with";
/// These take only the shape of their second argument, counting a receiver as the first.
const SHAPED_LIKE: &str = "load_like load_tile_like iter_indices_with";
/// cutile's accesses to the block's one tile. The launcher looks for these spellings in the entry's module.
const OWN_TILE: &str = "load store load_tile_mut store_tile";

const ADVICE: &str = "Reach it with `load_own`, `store_own` or `gather_own`, or take the literal form";

/// The tile compiler may take one of these for a helper of the same name.
static LIBRARY: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let mut names = Definitions::default();
    let modules: Vec<_> = CUTILE_MODULES.iter().map(|entry| (entry.build)()).collect();
    modules.iter().for_each(|module| names.visit_item_mod(module.ast()));
    names.functions.iter().map(|(_, function)| function.sig.ident.to_string()).collect()
});

/// The line and the reason of each use that is not known to stay within the block's pieces.
pub fn stray_uses(file: &syn::File) -> Vec<(usize, String)> {
    let mut file_has = Definitions::default();
    file_has.visit_file(file);
    let mut found = Vec::new();
    for &(module, entry) in file_has.functions.iter().filter(|(_, f)| has_attribute(&f.attrs, "entry")) {
        let plain = normalize_item_fn_param_type_aliases(entry, &collect_type_aliases(module));
        let parameters = plain.as_ref().unwrap_or(entry).sig.inputs.iter().enumerate();
        let mut pending: Vec<Lent> =
            parameters.filter(|(_, input)| is_output(input)).map(|(position, _)| (module, entry, position)).collect();
        let mut done = HashSet::new();
        while let Some((home, function, position)) = pending.pop() {
            if done.insert((std::ptr::from_ref(function), position)) {
                let uses = Uses::of(function, position, &file_has, std::ptr::eq(home, module));
                found.extend(uses.stray);
                pending.extend(uses.lent);
            }
        }
    }
    found.sort();
    found.dedup();
    found
}

fn is_output(input: &FnArg) -> bool {
    let FnArg::Typed(typed) = input else { return false };
    match &*typed.ty {
        Type::Reference(reference) => reference.mutability.is_some(),
        Type::Path(ty) => ty.path.segments.last().is_some_and(|last| last.ident == "MappedPartitionMut"),
        _ => false,
    }
}

/// A function, after the items of its module, and the position at which it gets an output.
type Lent<'a> = (&'a [Item], &'a ItemFn, usize);

#[derive(Default)]
struct Definitions<'a> {
    module: Option<&'a [Item]>,
    functions: Vec<(&'a [Item], &'a ItemFn)>,
    /// Methods, and imports under another name. A call of one is not followed.
    opaque: HashSet<String>,
}

impl<'a> Visit<'a> for Definitions<'a> {
    fn visit_item_mod(&mut self, module: &'a syn::ItemMod) {
        let outer = self.module;
        self.module = module.content.as_ref().map(|(_, items)| &items[..]);
        visit::visit_item_mod(self, module);
        self.module = outer;
    }

    fn visit_item_fn(&mut self, function: &'a ItemFn) {
        self.functions.extend(self.module.map(|module| (module, function)));
        visit::visit_item_fn(self, function);
    }

    fn visit_impl_item_fn(&mut self, method: &'a syn::ImplItemFn) {
        self.opaque.insert(name_of(&method.sig.ident));
    }

    fn visit_trait_item_fn(&mut self, method: &'a syn::TraitItemFn) {
        self.opaque.insert(name_of(&method.sig.ident));
    }

    fn visit_use_rename(&mut self, import: &'a syn::UseRename) {
        self.opaque.insert(name_of(&import.rename));
    }
}

/// What one function does with one output.
struct Uses<'a> {
    file: &'a Definitions<'a>,
    beside_the_entry: bool,
    /// The parameter and its aliases. They hold for the whole function, as an inner `let` does in cutile.
    names: HashSet<String>,
    lent: Vec<Lent<'a>>,
    stray: Vec<(usize, String)>,
}

impl<'a> Uses<'a> {
    fn of(function: &ItemFn, position: usize, file: &'a Definitions<'a>, beside_the_entry: bool) -> Self {
        let mut uses = Self { file, beside_the_entry, names: HashSet::new(), lent: Vec::new(), stray: Vec::new() };
        uses.names.extend(parameter(function, position).map(name_of));
        let mut known = 0;
        while known < uses.names.len() {
            known = uses.names.len();
            uses.stray.clear();
            uses.visit_block(&function.block);
        }
        uses
    }

    /// The name, if the expression is the output, however it is borrowed.
    fn output<'e>(&self, expr: &'e Expr) -> Option<&'e Ident> {
        match expr {
            Expr::Path(path) => path.path.get_ident().filter(|name| self.names.contains(&name_of(name))),
            Expr::Paren(inner) => self.output(&inner.expr),
            Expr::Reference(inner) => self.output(&inner.expr),
            Expr::Unary(inner) if matches!(inner.op, UnOp::Deref(_)) => self.output(&inner.expr),
            _ => None,
        }
    }

    fn call<'e>(&mut self, callee: &Ident, form: Form, arguments: impl Iterator<Item = &'e Expr>) {
        for (position, argument) in arguments.enumerate() {
            match self.output(argument) {
                None => self.visit_expr(argument),
                Some(_) if self.may_take(&callee.to_string(), form, position) => {}
                Some(name) => {
                    let reason = format!("`{callee}` may reach another block's piece of the output `{name}`. {ADVICE}");
                    self.refuse(callee, reason);
                }
            }
        }
    }

    fn may_take(&mut self, callee: &str, form: Form, position: usize) -> bool {
        let among = |names: &str| names.split(' ').any(|name| name == callee);
        let named = |(_, function): &&(_, &ItemFn)| !form.is_method && name_of(&function.sig.ident) == callee;
        let helpers: Vec<_> = self.file.functions.iter().filter(named).collect();
        if self.file.opaque.contains(callee) {
            false
        } else if !helpers.is_empty() {
            self.lent.extend(helpers.iter().map(|&&(module, helper)| (module, helper, position)));
            !LIBRARY.contains(callee) && helpers.iter().all(|(_, helper)| parameter(helper, position).is_some())
        } else if position == 0 {
            among(if form.is_method { METHODS } else { FUNCTIONS })
                || (among(OWN_TILE) && form.is_plain && self.beside_the_entry)
        } else {
            position == 1 && among(SHAPED_LIKE)
        }
    }

    fn refuse(&mut self, at: &Ident, reason: String) {
        self.stray.push((at.span().start().line, reason));
    }

    fn mentioned(&mut self, name: &Ident) {
        if self.names.contains(&name_of(name)) {
            let reason = format!("the output `{name}` cannot be followed from here, so it may leave the block's piece");
            self.refuse(name, format!("{reason}. {ADVICE}"));
        }
    }

    fn scan(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Ident(name) => self.mentioned(&name),
                TokenTree::Group(group) => self.scan(group.stream()),
                _ => {}
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Form {
    is_method: bool,
    /// Without a path or generic arguments.
    is_plain: bool,
}

impl<'e> Visit<'e> for Uses<'_> {
    fn visit_expr_call(&mut self, call: &'e syn::ExprCall) {
        let Expr::Path(function) = &*call.func else { return visit::visit_expr_call(self, call) };
        let Some(last) = function.path.segments.last() else { return };
        let form = Form { is_method: false, is_plain: function.path.get_ident().is_some() };
        self.call(&last.ident, form, call.args.iter());
    }

    fn visit_expr_method_call(&mut self, call: &'e syn::ExprMethodCall) {
        let form = Form { is_method: true, is_plain: call.turbofish.is_none() };
        self.call(&call.method, form, std::iter::once(&*call.receiver).chain(&call.args));
    }

    fn visit_local(&mut self, local: &'e syn::Local) {
        let is_alias =
            local.init.as_ref().is_some_and(|init| init.diverge.is_none() && self.output(&init.expr).is_some());
        match bound_by(&local.pat).filter(|_| is_alias) {
            Some(alias) => drop(self.names.insert(name_of(alias))),
            None => visit::visit_local(self, local),
        }
    }

    fn visit_pat_ident(&mut self, pattern: &'e syn::PatIdent) {
        let name = &pattern.ident;
        if self.names.contains(&name_of(name)) {
            self.refuse(name, format!("cutile may take this `{name}` for the output of that name. Rename it"));
        }
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_expr_path(&mut self, path: &'e syn::ExprPath) {
        path.path.segments.iter().for_each(|segment| self.mentioned(&segment.ident));
    }

    fn visit_macro(&mut self, call: &'e syn::Macro) {
        match call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) {
            Ok(arguments) => arguments.iter().for_each(|argument| self.visit_expr(argument)),
            Err(_) => self.scan(call.tokens.clone()),
        }
    }
}

fn parameter(function: &ItemFn, position: usize) -> Option<&Ident> {
    match function.sig.inputs.get(position)? {
        FnArg::Typed(typed) => bound_by(&typed.pat),
        FnArg::Receiver(_) => None,
    }
}

fn bound_by(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(binding) if binding.subpat.is_none() => Some(&binding.ident),
        Pat::Type(typed) => bound_by(&typed.pat),
        _ => None,
    }
}

fn name_of(name: &Ident) -> String {
    name.unraw().to_string()
}
