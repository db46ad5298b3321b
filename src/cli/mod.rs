//! The command line: it parses, calls the library, and prints.

mod browser;
mod console;
mod interrupts;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use collsim_serve::Server;
use console::Console;

use crate::command::{Command, Format};
use crate::{Error, ErrorKind, Result};

/// Simulates collective communication, calibrates itself from measurements, and says how wrong it is.
#[derive(Parser)]
#[command(name = "collsim", bin_name = "collsim", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    action: Action,
    /// How results are printed: table, csv or json
    #[arg(long, global = true, default_value = "table")]
    format: Format,
    /// Give each assumption a note of its own, with its reason and how to change it
    #[arg(long, short, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Action {
    #[command(flatten)]
    Call(Box<Command>),
    /// Open a page to explore systems, judge logs and rank training layouts in
    Serve {
        /// The port on 127.0.0.1 to listen on; 0 takes a free one
        #[arg(long, value_name = "P", default_value_t = 8642)]
        port: u16,
        /// Only print the address
        #[arg(long)]
        no_open: bool,
    },
    /// Print a script that completes collsim's options in a shell
    Completions { shell: clap_complete::Shell },
}

/// With the examples of each command.
pub fn parser() -> clap::Command {
    let with_examples = |command: clap::Command| {
        let mut sections = include_str!("examples.txt").split("== ").filter_map(|section| section.split_once('\n'));
        let examples = sections.find(|(name, _)| *name == command.get_name()).unwrap_or_default().1;
        command.after_help(examples.trim_end())
    };
    with_examples(Cli::command().mut_subcommands(with_examples))
}

/// Gives the exit status.
fn act(Cli { action, format, verbose }: Cli, program: Vec<String>) -> Result<u8> {
    let note_idle_options = |output: &str| {
        let given = [("format", format != Format::Table), ("verbose", verbose)].into_iter().filter(|it| it.1);
        given.for_each(|(option, _)| console::note(&format!("`--{option}` has no effect on {output}")));
    };
    match action {
        Action::Call(command) => {
            let console = Console::new(format, verbose, program);
            let report = command.call(&console);
            let notes = console.close();
            let status = report.and_then(|it| console::print(|out| it.print(format, out)).map(|()| it.status()));
            notes.iter().for_each(|text| console::note(text));
            status
        }
        Action::Serve { port, no_open } => {
            let failed = |cause| Error::new(format!("cannot serve on port {port}: {cause}"));
            let server = Server::bind(port).map_err(|cause| failed(cause).with_hint("--port 0 takes a free one"))?;
            let address = server.address().map_err(failed)?;
            console::print(|out| writeln!(out, "{address}"))?;
            console::note("open that address in a browser; Ctrl-C stops the server");
            note_idle_options("a page");
            if !no_open {
                std::thread::spawn(move || browser::open(&address));
            }
            server.run().map(|()| 0).map_err(failed)
        }
        Action::Completions { shell } => {
            note_idle_options("a script");
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut parser(), "collsim", &mut script);
            console::print(|out| out.write_all(&script)).map(|()| 0)
        }
    }
}

/// Gives the exit status. `program` is how a Slurm job would start this.
pub fn main(program: Vec<String>, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match parser().try_get_matches_from(arguments).and_then(|it| Cli::from_arg_matches(&it)).map(|it| act(it, program))
    {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            console::say(&format!("error: {error}"));
            if error.kind() == ErrorKind::WrongSchedule { 1 } else { 2 }
        }
        Err(usage) => {
            _ = usage.print();
            usage.exit_code() as u8
        }
    }
}
