"""Writes smollm2_golden.json. Needs torch and transformers."""

import json
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MESSAGE = 'What does this print?\r\n\r\nint größe = 12345;\r\n\tif (größe >= 1_000)   System.out.println("it\'s 大");\n'


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    messages = [{"role": "user", "content": MESSAGE}]
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True, return_tensors="pt")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    likeliest = model(**inputs).logits.detach()[0, -1].softmax(-1).topk(5)
    golden = {
        "message": MESSAGE,
        "tokens": inputs["input_ids"][0].tolist(),
        "likeliest": [(int(token), round(float(share), 5)) for share, token in zip(*likeliest, strict=True)],
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
