tilert_python_test(llama.example llama_test.py)
