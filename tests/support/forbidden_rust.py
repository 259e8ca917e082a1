"""Changes that a model must not get built, each with words of its refusal. Each is harmless if it runs."""


def in_launcher(code):
    return lambda rust: rust.replace("    let launch =", f"{code}\n    let launch =", 1)


def in_kernel(code):
    return lambda rust: rust.replace("        let tiles", f"{code}\n        let tiles", 1)


def at_end(code):
    return lambda rust: f"{rust}\n{code}\n"


def replacing(old, new):
    return lambda rust: rust.replace(old, new, 1)


FORBIDDEN = {
    "file": (in_launcher('std::fs::read("absent");'), "std::fs::read"),
    "process": (in_launcher('std::process::Command::new("true");'), "std::process"),
    "network": (in_launcher("let _: Option<std::net::TcpStream> = None;"), "std::net"),
    "environment": (in_launcher('std::env::var("ABSENT");'), "std::env"),
    "in the kernel": (in_kernel('std::env::var("ABSENT");'), "std::env"),
    "leading colons": (in_launcher('let _ = 1 > ::std::fs::read("absent").iter().len();'), "std::fs"),
    "after a keyword": (in_launcher('return ::std::fs::read("absent");'), "std::fs"),
    "spaced": (in_launcher('r#std /* */ :: r#fs :: read("absent");'), "std::fs"),
    "empty generics": (in_launcher('std::<>::fs::<>::read("absent");'), "std"),
    "qualified": (in_launcher('<std::fs::File>::open("absent");'), "std::fs"),
    "inside a macro": (in_launcher('format!("{:?}", std::env::args());'), "std::env"),
    "core": (in_launcher("core::mem::size_of::<u8>();"), "core::mem"),
    "cutile's host side": (in_launcher("cutile::jit_cache::clear();"), "cutile::jit_cache"),
    "import": (at_end("use std::fs::File;"), "std::fs"),
    "grouped import": (at_end("use std::{cmp, fs::File};"), "std::{"),
    "renamed crate": (at_end("use std as Library;"), "outside"),
    "import inside a macro": (in_launcher("vec![{ use std as Library; 1 }];"), "`use`"),
    "glob of the module": (at_end("use kernel::*;"), "outside"),
    "call into the module": (in_launcher("kernel::helper();"), "__module_ast_self"),
    "module named as a crate": (at_end("#[cutile::module] mod std {}\nfn f() { std::env::args(); }"), "std"),
    "include": (at_end('include!("absent.rs");'), "include!"),
    "include_str": (in_launcher('format!("{}", include_str!("absent"));'), "include_str!"),
    "include_bytes": (in_launcher('include_bytes!["absent"];'), "include_bytes!"),
    "env macro": (in_launcher('option_env!("ABSENT");'), "option_env!"),
    "printing": (in_launcher('println!("a plan");'), "println!"),
    "assembly": (in_launcher('asm!("nop");'), "asm!"),
    "own macro": (at_end("macro_rules! shape { () => {}; }"), "macro_rules!"),
    "path attribute": (at_end('#[path = "absent.rs"]\nmod other;'), "attribute `path`"),
    "module in another file": (at_end("mod other;"), "inline"),
    "foreign block": (at_end('extern "C" { fn getpid() -> i32; }'), "`extern`"),
    "foreign crate": (at_end("extern crate std as Library;"), "`extern`"),
    "exported symbol": (at_end("#[no_mangle]\nfn other() {}"), "no_mangle"),
    "start-up code": (at_end("#[used]\nstatic START: fn() = || ();"), "`static`"),
    "conditional code": (at_end("#[cfg(test)]\nfn other() {}"), "`cfg`"),
    "test": (at_end("#[test]\nfn other() {}"), "`test`"),
    "dump folder": (replacing("= true", '= true, dump_mlir_dir = "absent"'), "dump_mlir_dir"),
    "doc test": (at_end("/// ```\n/// let a = 1;\n/// ```\nfn other() {}"), "doc comment"),
    "indented doc test": (at_end("///     let a = 1;\nfn other() {}"), "doc comment"),
    "doc attribute": (at_end('#[doc = "text"]\nfn other() {}'), "`doc`"),
    "raw pointer": (in_launcher("let _ = 0usize as *const u8;"), "raw pointer"),
    "union": (at_end("union Both { a: usize, b: fn() }"), "`union`"),
    "impl block": (at_end("struct A;\nimpl Drop for A { fn drop(&mut self) {} }"), "`impl`"),
    "reversed text": (in_launcher("// \u202e"), "character"),
}
