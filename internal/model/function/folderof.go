package function

// FolderOf reads the folder that the annotation KeyModel or KeyCache names, also of a function that is invalid. It returns
// nil where the annotation names no folder.
func FolderOf(annotations map[string]string, key string) *Folder {
	folder, err := readFolder(key, annotations[key])
	if err != nil {
		return nil
	}
	return folder
}
