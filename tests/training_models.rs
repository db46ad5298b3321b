//! Hugging Face's families of models, against their published sizes.

use collsim_base::Source;
use collsim_workload::training::{Model, Workload};
use serde_json::{Value, json};

use crate::common::assert_near;

fn read(config: &Value) -> collsim_base::Result<Model> {
    Workload::from_config("model", &Source::new("config.json", config.to_string()), 1, 1).map(|it| it.model)
}

/// Its layers, hidden and feed-forward widths, heads and vocabulary, and further `keys`.
fn config(family: &str, [layers, hidden, ffn, heads, vocabulary]: [u32; 5], mut keys: Value) -> Value {
    let names = ["num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "vocab_size"];
    names.into_iter().zip([layers, hidden, ffn, heads, vocabulary]).for_each(|(name, value)| keys[name] = value.into());
    keys["model_type"] = family.into();
    keys
}

#[test]
fn families_have_their_published_sizes() {
    let llama4 = json!({ "num_local_experts": 128, "num_experts_per_tok": 1, "intermediate_size_mlp": 16384, "interleave_moe_layer_step": 2 });
    let glm = json!({ "head_dim": 128, "n_routed_experts": 160, "num_experts_per_tok": 8, "moe_intermediate_size": 1536, "n_shared_experts": 1, "first_k_dense_replace": 3, "num_nextn_predict_layers": 1 });
    let gemma3 = json!({ "model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34 });
    let models = [
        (config("gpt_neox", [44, 6144, 24576, 64, 50432], json!({})), 20.55),
        (config("phi", [32, 2560, 10240, 32, 51200], json!({})), 2.78),
        (config("falcon", [32, 4544, 1, 71, 65024], json!({})), 6.92),
        (config("gemma", [28, 3072, 24576, 16, 256_000], json!({})), 8.54),
        (config("gemma2", [42, 3584, 14336, 16, 256_000], json!({ "num_key_value_heads": 8 })), 9.24),
        (json!({ "model_type": "gemma3", "text_config": gemma3 }), 3.88),
        (config("olmoe", [16, 2048, 1024, 16, 50304], json!({ "num_experts": 64, "num_experts_per_tok": 8 })), 6.92),
        (
            config(
                "gpt_oss",
                [36, 2880, 2880, 64, 201_088],
                json!({ "num_key_value_heads": 8, "num_local_experts": 128, "experts_per_token": 4 }),
            ),
            116.8,
        ),
        (
            json!({ "model_type": "llama4", "text_config": config("llama4_text", [48, 5120, 8192, 40, 202_048], llama4) }),
            400.7,
        ),
        (config("glm4_moe", [92, 5120, 12288, 96, 151_552], glm), 356.8),
        (config("qwen3", [4, 1024, 4096, 16, 1000], json!({ "num_key_value_heads": 8 })), 0.07755),
    ];
    models
        .into_iter()
        .for_each(|(config, billions)| assert_near(read(&config).unwrap().parameters() / 1e9, billions, 0.005));
}

#[test]
fn windows_are_read_as_transformers_reads_them() {
    let types = ["full_attention", "sliding_attention", "sliding_attention", "sliding_attention"];
    let cases = [
        ("llama", json!({ "sliding_window": 1024 }), 0),
        ("mistral", json!({}), 4),
        ("mistral", json!({ "sliding_window": null }), 0),
        ("mistral", json!({ "layer_types": types }), 3),
        ("qwen3", json!({ "sliding_window": 1024, "max_window_layers": 1 }), 0),
        ("qwen3", json!({ "sliding_window": 1024, "max_window_layers": 1, "use_sliding_window": true }), 3),
        ("gemma2", json!({}), 2),
    ];
    for (family, keys, layers) in cases {
        let model = read(&config(family, [4, 1024, 4096, 8, 1000], keys)).unwrap();
        assert_eq!(model.window.map_or(0, |_| model.windowed_layers), layers, "{family}");
    }
}

#[test]
fn another_attention_is_refused_by_name() {
    let text = r#"{"model_type": "nemotron_h", "time_step_limit": [0.0, Infinity]}"#;
    let error = Workload::from_config("model", &Source::new("config.json", text), 1, 1).unwrap_err();
    assert!(error.message().contains("`nemotron_h`"), "{error}");
    assert!(
        read(&json!({ "model_type": "qwen3_5", "text_config": { "model_type": "qwen3_5_text" } }))
            .unwrap_err()
            .message()
            .contains("`qwen3_5`")
    );
}

#[test]
fn a_whole_number_may_have_a_point() {
    let mut llama = config("llama", [32, 4096, 14336, 32, 128_256], json!({}));
    llama["hidden_size"] = json!(2048.0);
    assert_eq!(read(&llama).unwrap().hidden, 2048);
    for wrong in [json!(2048.5), json!(-1), json!(1e10)] {
        llama["hidden_size"] = wrong;
        assert!(read(&llama).unwrap_err().message().contains("`hidden_size`"));
    }
}
