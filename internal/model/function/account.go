package function

// HomePath is the home directory in a container that faas-slice runs under a UID of its own choosing. The back end
// mounts an empty, writable directory there, which lasts as long as the replica.
const HomePath = "/var/faas-slice/home"

// AccountEnv returns USER and HOME for a container whose UID has no entry in the image's /etc/passwd. Python's getpass
// fails without USER, and vLLM, Triton and FlashInfer write below HOME. The function's own variables override these.
func AccountEnv() map[string]string {
	return map[string]string{"USER": "faas-slice", "HOME": HomePath}
}
