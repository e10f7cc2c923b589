/* The one function that Rust's standard library takes from this Windows library. */
__declspec(dllimport) unsigned char __stdcall SystemFunction036(void* buffer, unsigned long size);

__declspec(dllexport) int __stdcall ProcessPrng(void* buffer, unsigned long long size) {
    return SystemFunction036(buffer, (unsigned long)size);
}
