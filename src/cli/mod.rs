//! The command line: a file for each command, and what they share.

mod args;
mod calibrate;
mod check;
mod console;
mod import;
mod list;
mod nccl_tests;
mod pictures;
mod replay;
mod run;
mod schema;
mod show;
mod sweep;
mod train;
mod validate;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use collsim_report::Format;
use collsim_terms::Result;

use crate::inputs::Inputs;

/// Simulates collective communication, calibrates itself from measurements, and says how wrong it is.
#[derive(Parser)]
#[command(name = "collsim", version, max_term_width = 110, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How results are printed: table, csv or json
    #[arg(long, global = true, default_value = "table", value_parser = args::parsed::<Format>)]
    format: Format,
}

const EXAMPLES: &str = "\
Examples:
  collsim validate
  collsim run --system sip6 --size 1KiB..1MiB
  collsim run --system h100-cluster --nodes 64 --size 1GiB

Exit status: 0 done, 1 the answer is no, 2 bad input.";

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Sweep(sweep::Args),
    Calibrate(calibrate::Args),
    Validate(validate::Args),
    Check(check::Args),
    Import(import::Args),
    NcclTests(nccl_tests::Args),
    Replay(replay::Args),
    Train(train::Args),
    Verify(verify::Args),
    List(list::Args),
    Show(show::Args),
    Schema(schema::Args),
    /// Print a script that completes collsim's options in a shell
    #[command(after_help = "Example:\n  collsim completions bash > collsim.bash")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command that understood its input ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Done,
    /// The error is too large, the schedule wrong, the log unhealthy.
    No,
}

fn dispatch(Cli { command, format }: Cli) -> Result<Answer> {
    let inputs = &Inputs::new(&|text| console::note(text));
    match command {
        Command::Run(args) => args.run(inputs, format),
        Command::Sweep(args) => args.run(inputs, format),
        Command::Calibrate(args) => args.run(inputs, format),
        Command::Validate(args) => args.run(inputs, format),
        Command::Check(args) => args.run(inputs, format),
        Command::Import(args) => args.run(inputs, format),
        Command::NcclTests(args) => args.run(inputs, format),
        Command::Replay(args) => args.run(inputs, format),
        Command::Train(args) => args.run(inputs, format),
        Command::Verify(args) => args.run(inputs, format),
        Command::List(args) => args.run(inputs, format),
        Command::Show(args) => args.run(inputs, format),
        Command::Schema(args) => args.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "collsim", &mut script);
            console::print(String::from_utf8_lossy(&script)).map(|()| Answer::Done)
        }
    }
}

pub fn main() -> ExitCode {
    match dispatch(Cli::parse()) {
        Ok(Answer::Done) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => {
            console::say(format!("error: {error}"));
            ExitCode::from(2)
        }
    }
}
