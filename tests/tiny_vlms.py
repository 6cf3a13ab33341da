"""The real vision-language classes with few, random weights, saved with their processors as the hub has them."""

import string

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

MEAN, STD = [0.48, 0.46, 0.41], [0.27, 0.26, 0.28]
SMOL_CHAT = (
    "<|im_start|>{% for m in messages %}{{ m.role | capitalize }}:{% if m.content[0].type != 'image' %} {% endif %}"
    "{% for part in m.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)
QWEN_CHAT = (
    "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}{% endfor %}"
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TEXT = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT |= {"num_key_value_heads": 2, "initializer_range": 0.2, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 0}
VISION = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION |= {"initializer_range": 0.1}


def byte_tokenizer(*special):
    """A few merges, so that label words differ in length and in their first token, as real ones do."""
    merges = [("Ġ", letter) for letter in string.ascii_letters] + [("r", "i"), ("ri", "p"), ("rip", "e")]
    pieces = ["<|endoftext|>", *special, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    return {piece: number for number, piece in enumerate(pieces)}, merges


def smolvlm():
    special = ["<|im_start|>", "<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
    vocabulary, merges = byte_tokenizer(*special)
    core = Tokenizer(models.BPE(vocabulary, merges))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<|endoftext|>", extra_special_tokens=special
    )
    images = hf.Idefics3ImageProcessor(image_mean=MEAN, image_std=STD)
    config = hf.Idefics3Config(
        text_config={**TEXT, "model_type": "llama", "vocab_size": len(vocabulary)},
        vision_config={**VISION, "image_size": 512, "patch_size": 16},
        scale_factor=4,
        image_token_id=vocabulary["<image>"],
        pad_token_id=0,
    )
    return config, hf.Idefics3Processor(images, tokenizer, image_seq_len=64, chat_template=SMOL_CHAT)


def qwen2_vl(text=(), vision=()):
    names = ["im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad"]
    vocabulary, merges = byte_tokenizer(*(special := [f"<|{name}|>" for name in names]))
    tokenizer = hf.Qwen2Tokenizer(vocabulary, merges, extra_special_tokens=special)
    rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 100.0}
    config = hf.Qwen2VLConfig(
        text_config={**TEXT, "vocab_size": len(vocabulary), "rope_parameters": rope, **dict(text)},
        vision_config={
            "depth": 1,
            "embed_dim": 16,
            "hidden_size": 32,
            "num_heads": 2,
            "initializer_range": 0.1,
            **dict(vision),
        },
        **{
            f"{key}_token_id": vocabulary[f"<|{name}|>"]
            for key, name in zip(["vision_start", "vision_end", "image", "video"], names[2:], strict=True)
        },
    )
    images = hf.Qwen2VLImageProcessor(image_mean=MEAN, image_std=STD)
    return config, hf.Qwen2VLProcessor(images, tokenizer, hf.Qwen2VLVideoProcessor(), chat_template=QWEN_CHAT)


def blip2(text=(), vision=(), qformer=(), queries=4):
    letters = string.ascii_letters + string.digits + string.punctuation
    pieces = ["<pad>", "</s>", "<unk>", "▁", "ripe", *letters, *(f"▁{letter}" for letter in string.ascii_letters)]
    tokenizer = hf.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=0)
    images = hf.BlipImageProcessor(size={"height": 28, "width": 28}, image_mean=MEAN, image_std=STD)
    processor = hf.Blip2Processor(images, tokenizer, num_query_tokens=queries)
    t5 = {"model_type": "t5", "d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4}
    t5 |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "decoder_start_token_id": 0}
    config = hf.Blip2Config(
        vision_config={**VISION, "image_size": 28, "patch_size": 14, **dict(vision)},
        qformer_config={**VISION, "vocab_size": 8, **dict(qformer)},
        text_config={**t5, "vocab_size": len(tokenizer), **dict(text)},
        num_query_tokens=queries,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        initializer_range=0.2,
    )
    return config, processor


# Each backbone's maker, and a size that suits it.
FAMILIES = {"smolvlm": (smolvlm, 128), "qwen2_vl": (qwen2_vl, 56), "blip2": (blip2, 28)}


def save(backbone, folder):
    config, processor = FAMILIES[backbone][0]()
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config)
    if backbone == "blip2":
        torch.nn.init.normal_(model.query_tokens)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
