package tungsort_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestGoDocListsEveryNameAndNothingInternal(t *testing.T) {
	sources := filesOf(t, ".go")
	for _, dir := range []string{".", "mergespill", "pagealloc", "partfile", "radix", "shuffle", "sortkey", "spilldisk", "unsafesort", "table/cell", "table/parquet", "contrib/arrow", "contrib/beam", "contrib/blob", "contrib/prometheus"} {
		t.Run(dir, func(t *testing.T) { checkGoDoc(t, dir, sources) })
	}
}

func checkGoDoc(t *testing.T, dir string, sources map[string]string) {
	fileSet := token.NewFileSet()
	var files []*ast.File
	internal := map[string]bool{}
	for name, code := range sources {
		if path.Dir(name) != dir || strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(fileSet, name, code, parser.ParseComments)
		testkit.Must(t, err)
		files = append(files, file)
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			testkit.Must(t, err)
			if strings.Contains(imported, "/internal/") {
				internal[path.Base(imported)] = true
			}
		}
	}
	if len(files) == 0 {
		t.Fatal("no files")
	}
	shown, err := doc.NewFromFiles(fileSet, files, modulePath)
	testkit.Must(t, err)

	vars, funcs := shown.Vars, shown.Funcs
	var declarations []ast.Node
	for _, constants := range shown.Consts {
		declarations = append(declarations, constants.Decl)
	}
	for _, typ := range shown.Types {
		for _, constants := range typ.Consts {
			declarations = append(declarations, constants.Decl)
		}
		vars = append(vars, typ.Vars...)
		funcs = append(append(funcs, typ.Funcs...), typ.Methods...)
		declarations = append(declarations, typ.Decl)
	}
	for _, v := range vars {
		if len(v.Names) > 1 {
			t.Errorf("go doc lists only the first of %s: declare each alone", v.Names)
		}
		declarations = append(declarations, v.Decl)
	}
	for _, f := range funcs {
		declarations = append(declarations, f.Decl.Type)
	}
	for _, declaration := range declarations {
		for node := range ast.Preorder(declaration) {
			selector, ok := node.(*ast.SelectorExpr)
			if !ok {
				continue
			}
			if pkg, ok := selector.X.(*ast.Ident); ok && internal[pkg.Name] {
				t.Errorf("%s: go doc shows %s.%s", fileSet.Position(node.Pos()), pkg, selector.Sel)
			}
		}
	}
}
