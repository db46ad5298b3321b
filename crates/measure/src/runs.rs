//! Run tables: whole training runs, each with its own model, layout and GPUs.

use collsim_base::{Dtype, Error, Micros, Result, same_name, unknown_name};
use serde::Serialize;

use crate::input::{DataFormat, DataInput};
use crate::table::{KnownColumn, Schema, TableCell, TableRow, schema};

/// It serializes with the table's columns. What the table leaves open is `None`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrainingRun {
    pub model: Option<String>,
    pub layers: u32,
    pub hidden: u32,
    /// With experts, of one.
    pub ffn: u32,
    pub heads: u32,
    pub kv_heads: Option<u32>,
    pub vocab: u32,
    pub gated: Option<bool>,
    pub experts: u32,
    pub top_k: u32,
    pub seq_len: u32,
    pub gpu: Option<String>,
    pub gpus: u32,
    pub gpus_per_node: Option<u32>,
    pub dp: Option<u32>,
    pub tp: Option<u32>,
    pub pp: Option<u32>,
    pub cp: Option<u32>,
    pub ep: Option<u32>,
    pub virtual_stages: Option<u32>,
    pub zero: Option<u8>,
    pub sequence_parallel: Option<bool>,
    pub recompute: Option<&'static str>,
    pub micro_batch: Option<u32>,
    pub global_batch: u32,
    pub precision: Option<&'static str>,
    /// `None` if it ran out of memory.
    pub step_us: Option<Micros>,
    pub peak_memory_mib: Option<f64>,
    pub head_width: Option<u32>,
    pub flash_attention: Option<bool>,
    pub split_logits: Option<bool>,
    pub dense_ffn: Option<u32>,
    pub dense_layers: Option<u32>,
    pub shared_experts: Option<u32>,
    pub kv_rank: Option<u32>,
    pub query_rank: Option<u32>,
    pub rope_width: Option<u32>,
    pub value_width: Option<u32>,
    pub mtp_layers: Option<u32>,
    pub dispatch: Option<&'static str>,
    pub max_nodes: Option<u32>,
    pub overlap_experts: Option<bool>,
    /// Those that the job has in each NVLink domain.
    pub domain_gpus: Option<u32>,
    /// Whether it keeps activations in the host's memory.
    #[serde(skip)]
    pub offloads: bool,
    #[serde(skip)]
    pub line: usize,
}

pub const FORMAT: DataFormat<Vec<TrainingRun>> =
    DataFormat { name: "run table", recognises: |input| SCHEMA.recognises(input), read };

schema! {
    required {
        LAYERS = KnownColumn::plain(&["layers"]);
        HIDDEN = KnownColumn::plain(&["hidden"]);
        FFN = KnownColumn::plain(&["ffn"]);
        HEADS = KnownColumn::plain(&["heads"]);
        VOCAB = KnownColumn::plain(&["vocab", "vocabulary"]);
        SEQUENCE = KnownColumn::plain(&["seq_len", "sequence"]);
        GPUS = KnownColumn::plain(&["gpus"]);
        GLOBAL_BATCH = KnownColumn::plain(&["global_batch"]);
    }
    optional {
        MODEL = KnownColumn::plain(&["model"]);
        KV_HEADS = KnownColumn::plain(&["kv_heads"]);
        HEAD_WIDTH = KnownColumn::plain(&["head_width"]);
        SPLIT_LOGITS = KnownColumn::plain(&["split_logits"]);
        FLASH_ATTENTION = KnownColumn::plain(&["flash_attention"]);
        DENSE_FFN = KnownColumn::plain(&["dense_ffn"]);
        DENSE_LAYERS = KnownColumn::plain(&["dense_layers"]);
        SHARED_EXPERTS = KnownColumn::plain(&["shared_experts"]);
        KV_RANK = KnownColumn::plain(&["kv_rank"]);
        QUERY_RANK = KnownColumn::plain(&["query_rank"]);
        ROPE_WIDTH = KnownColumn::plain(&["rope_width"]);
        VALUE_WIDTH = KnownColumn::plain(&["value_width"]);
        MTP_LAYERS = KnownColumn::plain(&["mtp_layers"]);
        DISPATCH = KnownColumn::plain(&["dispatch"]);
        MAX_NODES = KnownColumn::plain(&["max_nodes"]);
        OVERLAP_EXPERTS = KnownColumn::plain(&["overlap_experts"]);
        DOMAIN_GPUS = KnownColumn::plain(&["domain_gpus"]);
        GATED = KnownColumn::plain(&["gated"]);
        EXPERTS = KnownColumn::plain(&["experts"]);
        TOP_K = KnownColumn::plain(&["top_k"]);
        GPU = KnownColumn::plain(&["gpu"]);
        GPUS_PER_NODE = KnownColumn::plain(&["gpus_per_node"]);
        DP = KnownColumn::plain(&["dp"]);
        TP = KnownColumn::plain(&["tp"]);
        PP = KnownColumn::plain(&["pp"]);
        CP = KnownColumn::plain(&["cp"]);
        EP = KnownColumn::plain(&["ep"]);
        VP = KnownColumn::plain(&["virtual_stages", "vp"]);
        ZERO = KnownColumn::plain(&["zero"]);
        SEQUENCE_PARALLEL = KnownColumn::plain(&["sequence_parallel"]);
        RECOMPUTE = KnownColumn::plain(&["recompute"]);
        MICRO_BATCH = KnownColumn::plain(&["micro_batch"]);
        PRECISION = KnownColumn::plain(&["precision"]);
        STEP = KnownColumn::time(&["step", "step_time"]);
        PEAK = KnownColumn::size(&["peak_memory"]);
    }
}

fn read(input: &DataInput) -> Result<Vec<TrainingRun>> {
    let table = SCHEMA.read(input)?;
    if !table.has(&STEP) {
        let hint = "add a column `step_us`, which is empty where a run ran out of memory";
        return Err(input.error(table.header_line(), "the run table has no step times").with_hint(hint));
    }
    table.rows(run)
}

fn run(row: &TableRow) -> Result<TrainingRun> {
    // A row that is cut off must not pass for a run that ran out of memory.
    if row.ends_before(&STEP) {
        return Err(Error::new("the row ends before its step time").with_hint("is the file cut off?"));
    }
    let (needed, count) = (|column| row.get(column)?.count(), |column| given(row, column, TableCell::count));
    let (text, flag) =
        (|column| given(row, column, |cell| Ok(cell.text.to_owned())), |column| given(row, column, TableCell::flag));
    let or_none = |column| given(row, column, TableCell::count_or_zero);
    let word = |column: &KnownColumn, words: &[&'static str]| {
        let known = |text: &str| words.iter().copied().find(|word| same_name(word, text));
        given(row, column, |cell| known(cell.text).ok_or_else(|| unknown_name(column.name(), cell.text, words)))
    };
    let zero = |cell: &TableCell| {
        u8::try_from(cell.whole()?).ok().filter(|&it| it <= 3).ok_or_else(|| Error::new("`zero` must be 0 to 3"))
    };
    // A model that has no such part may say 0.
    let part = |column| Result::<_>::Ok(or_none(column)?.filter(|&count| count > 0));
    // Tables without a column for an option append it to the model's name, as in `qwen3+deepep+overlap`.
    let model = text(&MODEL)?;
    let marked = |words: &[&'static str]| {
        let suffixes = model.iter().flat_map(|name| name.split('+').skip(1));
        words.iter().copied().find(|word| suffixes.clone().any(|suffix| same_name(word, suffix)))
    };
    let dispatchers = ["all_to_all", "expert-relay", "deepep", "hybridep"];
    Ok(TrainingRun {
        dense_ffn: part(&DENSE_FFN)?,
        dense_layers: part(&DENSE_LAYERS)?,
        shared_experts: part(&SHARED_EXPERTS)?,
        kv_rank: part(&KV_RANK)?,
        query_rank: part(&QUERY_RANK)?,
        rope_width: part(&ROPE_WIDTH)?,
        value_width: part(&VALUE_WIDTH)?,
        max_nodes: part(&MAX_NODES)?,
        domain_gpus: part(&DOMAIN_GPUS)?,
        mtp_layers: or_none(&MTP_LAYERS)?.or(marked(&["mtp"]).and(Some(1))),
        dispatch: word(&DISPATCH, &dispatchers)?.or(marked(&dispatchers)),
        overlap_experts: flag(&OVERLAP_EXPERTS)?.or(marked(&["overlap"]).and(Some(true))),
        offloads: model.as_ref().is_some_and(|name| name.to_lowercase().contains("+offload")),
        model,
        layers: needed(&LAYERS)?,
        hidden: needed(&HIDDEN)?,
        ffn: needed(&FFN)?,
        heads: needed(&HEADS)?,
        kv_heads: count(&KV_HEADS)?,
        vocab: needed(&VOCAB)?,
        gated: flag(&GATED)?,
        experts: or_none(&EXPERTS)?.unwrap_or(0),
        top_k: or_none(&TOP_K)?.unwrap_or(0),
        seq_len: needed(&SEQUENCE)?,
        gpu: text(&GPU)?,
        gpus: needed(&GPUS)?,
        gpus_per_node: count(&GPUS_PER_NODE)?,
        dp: count(&DP)?,
        tp: count(&TP)?,
        pp: count(&PP)?,
        cp: count(&CP)?,
        ep: count(&EP)?,
        virtual_stages: count(&VP)?,
        zero: given(row, &ZERO, zero)?,
        sequence_parallel: flag(&SEQUENCE_PARALLEL)?,
        recompute: word(&RECOMPUTE, &["none", "selective", "full"])?,
        micro_batch: count(&MICRO_BATCH)?,
        global_batch: needed(&GLOBAL_BATCH)?,
        precision: given(row, &PRECISION, precision)?,
        step_us: given(row, &STEP, TableCell::time)?,
        peak_memory_mib: given(row, &PEAK, TableCell::memory)?.map(|peak| peak.as_mib()),
        head_width: count(&HEAD_WIDTH)?,
        split_logits: flag(&SPLIT_LOGITS)?,
        flash_attention: flag(&FLASH_ATTENTION)?,
        line: row.line,
    })
}

/// A run that ran out of memory may say so in place of its figures.
fn given<'a, T>(
    row: &'a TableRow,
    column: &KnownColumn,
    read: impl Fn(&TableCell<'a>) -> Result<T>,
) -> Result<Option<T>> {
    row.optional(column).filter(|cell| !cell.text.eq_ignore_ascii_case("oom")).map(|cell| read(&cell)).transpose()
}

/// In any spelling of the type, such as `bfloat16`.
fn precision(cell: &TableCell) -> Result<&'static str> {
    match cell.name() {
        Ok(Dtype::Bf16) => Ok("bf16"),
        Ok(Dtype::F16) => Ok("fp16"),
        Ok(Dtype::F8E4M3 | Dtype::F8E5M2) => Ok("fp8"),
        _ => Err(unknown_name(PRECISION.name(), cell.text, ["bf16", "fp16", "fp8"])),
    }
}
